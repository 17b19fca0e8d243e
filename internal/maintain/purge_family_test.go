package maintain_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
)

var byID = []string{"id"}

func row(id any, column, value string) string {
	return fmt.Sprintf(`{"id":%s,%q:%q}`, must(json.Marshal(id)), column, value)
}

func upsert(rows ...string) write.Upsert { return write.Upsert{Inputs: lines(rows...)} }

var compactAll = maintain.Compact{SortBy: byID}

// randomFamily grows a family by random steps. Its tables have the columns id, ts, and one that each calls v or w.
type randomFamily struct {
	tables
	rng       *rand.Rand
	isKeyed   bool
	addresses []string // of the tables that have a name on a living branch
	serial    int
}

func (f *randomFamily) pick() string { return f.addresses[f.rng.IntN(len(f.addresses))] }

func (f *randomFamily) info(address string) lake.Info {
	return must(meta.Query(f.t.Context(), f.table(address).Lake, func(tx *meta.Tx) (lake.Info, error) {
		return lake.Describe(tx, must(f.table(address).Entry(tx)))
	}))
}

func (f *randomFamily) someRows(column string) (rows []string) {
	for _, i := range f.rng.Perm(5)[:1+f.rng.IntN(3)] {
		id, value := []string{"a", "b", "c", "d", secret}[i], []string{"x", "y", "z", secret}[f.rng.IntN(4)]
		rows = append(rows, fmt.Sprintf(`{"id":%q,"ts":%d,%q:%q}`, id, f.serial, column, value))
	}
	return rows
}

func (f *randomFamily) step() {
	f.serial++
	address := f.pick()
	on, _, _ := strings.Cut(address, ":")
	info, fresh := f.info(address), fmt.Sprint("n", f.serial)
	column := info.Schema.Fields[2].Name
	switch n := f.rng.IntN(20); {
	case n < 6 && f.isKeyed:
		f.do(address, upsert(f.someRows(column)...))
	case n < 6:
		f.do(address, write.Append{Inputs: lines(f.someRows(column)...)})
	case n < 8 && f.isKeyed:
		f.do(address, write.Delete{Inputs: lines(f.someRows(column)...)})
	case n < 8:
		f.do(address, writetest.DeleteWhere(func(row string) bool { return strings.Contains(row, []string{`"a"`, `"x"`}[n%2]) }))
	case n < 10:
		f.do(address, compactAll)
	case n == 10:
		f.do(address, writetest.Alteration("rename "+column+"="+map[string]string{"v": "w", "w": "v"}[column]))
	case n == 11:
		f.do(address, writetest.Alteration("set merge=on-write"))
	case n == 12:
		version := fmt.Sprint(f.rng.Int64N(info.Version + 1))
		if _, err := (restore.Restore{Version: version}).Run(f.t.Context(), f.table(address), write.Options{}); !errors.Is(err, lake.ErrNotFound) {
			must(0, err)
		}
	case n < 15:
		f.branch(fresh, on)
		for _, other := range f.addresses {
			if name, isThere := strings.CutPrefix(other, on+":"); isThere {
				f.addresses = append(f.addresses, fresh+":"+name)
			}
		}
	case n < 17:
		on, _, _ = strings.Cut(f.pick(), ":")
		f.clone(address, on+":"+fresh)
		f.addresses = append(f.addresses, on+":"+fresh)
	case n == 17:
		must(maintain.VacuumTable(f.t.Context(), f.table(address), atOnce()))
	case n == 18 && address != "main:t":
		f.drop(address)
		f.addresses = slices.DeleteFunc(f.addresses, func(other string) bool { return other == address })
	case on != "main":
		f.deleteBranch(on)
		f.addresses = slices.DeleteFunc(f.addresses, func(other string) bool { return strings.HasPrefix(other, on+":") })
	default:
		f.vacuum()
	}
}

// versions returns the rows of each kept version, by its address.
func (f *randomFamily) versions() map[string][]string {
	all := map[string][]string{}
	for _, address := range f.addresses {
		tree, name := f.tree(address)
		for v := range f.info(address).Version + 1 {
			if _, err := tree.Rows(f.t.Context(), fmt.Sprintf("%s/v%d", name, v)); !errors.Is(err, lake.ErrNotFound) {
				all[fmt.Sprintf("%s/v%d", address, v)] = f.rows(fmt.Sprintf("%s/v%d", address, v))
			}
		}
	}
	return all
}

var familySeeds = flag.Uint64("family.seeds", 3, "how many random families to purge")

func TestAPurgeTakesTheSameRowsFromEveryVersionOfARandomFamily(t *testing.T) {
	t.Parallel()
	for seed := range *familySeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f := randomFamily{rng: rand.New(rand.NewPCG(seed, 0)), isKeyed: seed%3 > 0, addresses: []string{"main:t"}}
			first := []string{`{"id":"a","ts":0,"v":"` + secret + `"}`, `{"id":"` + secret + `","ts":0,"v":"x"}`, `{"id":"b","ts":0,"v":"x"}`}
			if f.tables = newTables(t, "id string, ts int, v string", byID[:min(seed%3, 1)], first...); seed%2 == 0 {
				f.Inlining.CommitBytes = 0
			}
			for _, column := range []string{"id", "value"} {
				for range 15 {
					f.step()
				}
				before, address := f.versions(), f.pick()
				isPurged := func(row string) bool { return strings.HasPrefix(row, `{"id":"`+secret) }
				switch {
				case column == "value":
					isPurged = func(row string) bool { return strings.Contains(row, secret) }
					f.purge(address, f.info(address).Schema.Fields[2].Name)
					f.purge(f.pick(), "id")
				case seed%3 == 1:
					f.do(address, purge.Purge{Keys: lines(`{"id":"` + secret + `"}`)})
				default:
					f.purge(address, "id")
				}
				for version, rows := range before {
					f.expect(version, slices.DeleteFunc(rows, isPurged)...)
				}
				f.expectSound()
			}
			f.expectErased()
			f.vacuum()
			f.expectSound()
		})
	}
}

func TestAPurgeReachesEveryKindOfRelative(t *testing.T) {
	t.Parallel()
	l, ctx := newTables(t, "id int, v string", byID, row(0, "v", "kept"), row(1, "v", secret)), t.Context()
	l.branch("freed", "")
	must(upsert(row(2, "v", secret)).Run(ctx, l.table("freed:t"), write.Options{Message: "for " + secret, TxnID: "a", User: secret}))
	l.branch("heir", "freed")
	must(write.Tag{Name: "late", Version: lake.Latest}.Run(ctx, l.table("freed:t"), write.Options{Message: secret}))
	l.deleteBranch("freed")
	l.vacuum()

	must(branch.Create{Name: "deleted", User: secret}.Run(ctx, l.Lake))
	l.do("deleted:t", upsert(row(3, "v", secret)))
	l.deleteBranch("deleted")
	l.clone("t", "u")
	l.clone("u", "w")
	l.do("u", upsert(row(4, "v", secret)))
	must(write.Drop{}.Run(ctx, l.Lake, "u", write.Options{Message: secret, TxnID: "drop"}))
	l.branch("other", "")
	must(write.Rename{To: "renamed"}.Run(ctx, read.NewTree(l.On("other"), nil), "t", write.Options{}))
	must(write.Create{Inputs: lines(row(0, "v", "kept"), row(5, "v", secret))}.Run(ctx, l.On("other"), "t", write.Options{}))
	l.clone("other:t", "other:copy")
	must(write.Create{Inputs: lines(row(6, "v", "kept"))}.Run(ctx, l.Lake, "unrelated", write.Options{}))
	unmerged := must(branch.List(ctx, l.Lake))

	result, notices := l.purge("heir:t", "v")
	if result.Purged != 4 {
		t.Errorf("the purge gives %+v", result)
	}
	for _, want := range []string{
		"the table t of the branch main loses 1 stored row", "the table t of the deleted branch deleted loses 2", "the table w of the branch main loses 1",
		"the table u of the branch main that was dropped at", "the table renamed of the branch other loses 1", "the table copy of the branch other loses 1",
	} {
		if !strings.Contains(notices, want) {
			t.Errorf("the notices lack %q:\n%s", want, notices)
		}
	}
	l.expectErased()
	for i, b := range must(branch.List(ctx, l.Lake)) {
		if b.Unmerged != unmerged[i].Unmerged {
			t.Errorf("the purge has made %+v of %+v", b, unmerged[i])
		}
	}
	for _, entry := range must(meta.Query(ctx, l, (*meta.Tx).AllTables)) {
		if (entry.Purges == 0) != (entry.Name == "unrelated") {
			t.Errorf("%s counts %d purges", entry.Name, entry.Purges)
		}
	}
	must(branch.Undelete{Name: "deleted"}.Run(ctx, l.Lake))
	must(write.Undrop{}.Run(ctx, read.NewTree(l.Lake, nil), "u", write.Options{}))
	l.do("heir:t", restore.Restore{Version: "1"})
	for _, address := range []string{"t", "u", "w", "heir:t", "deleted:t", "other:t", "other:renamed", "other:copy", "other:w"} {
		l.expect(address+"/latest", row(0, "v", "kept"))
	}
	if again, _ := l.purge("t", "v"); !again.Unchanged {
		t.Errorf("a second purge gives %+v", again)
	}
}

func TestAPredicateHasTheNamesOfThePurgedTableInAllItsRelatives(t *testing.T) {
	t.Parallel()
	l := newTables(t, "id int, a string, b string", byID, `{"id":0,"a":"x","b":"`+secret+`"}`)
	l.branch("swapped", "")
	l.do("swapped:t", writetest.Alteration("rename a=c", "rename b=a", "rename c=b"), upsert(row(1, "b", secret)))
	l.clone("swapped:t", "u")
	l.do("u", upsert(row(2, "b", secret)), writetest.Alteration("add own string"), upsert(row(3, "own", secret)))
	l.do("t", writetest.Alteration("add same_id string"))
	if result, _ := l.purge("t", "a"); result.Purged != 2 {
		t.Errorf("by a column that a branch has renamed, the purge gives %+v", result)
	}
	if result, _ := l.purge("t", "same_id"); result.Purged != 0 {
		t.Errorf("by a column that has only the id of a clone's, the purge gives %+v", result)
	}
	if result, _ := l.purge("t", "own"); result.Purged != 1 {
		t.Errorf("by a column that only a clone has, the purge gives %+v", result)
	}
	l.expect("u/latest", `{"id":0,"b":"x","a":"`+secret+`","own":null}`)
	l.expectSound()
}

func TestAPurgeFollowsARowIntoFilesThatLackItsColumn(t *testing.T) {
	t.Parallel()
	for _, key := range [][]string{byID, nil} {
		l := newTables(t, "id int, v string", key, row(0, "v", "kept"), row(1, "v", secret))
		l.branch("b", "")
		l.do("b:t", writetest.Alteration("drop v"), write.Append{Inputs: lines(`{"id":2}`)}, compactAll)
		l.purge("t", "v")
		l.expect("b:t/latest", `{"id":0}`, `{"id":2}`)
		l.expectErased()
	}
}

func TestAPurgeFindsAColumnThatOnlyTheFilesOfACloneHave(t *testing.T) {
	t.Parallel()
	l := newTables(t, "id int, v string", byID, row(0, "v", "kept"), row(1, "v", secret))
	l.do("t", writetest.Alteration("drop v"))
	l.clone("t", "u")
	l.drop("t")
	l.vacuum()
	l.purge("u", "v")
	l.expect("u/latest", `{"id":0}`)
	l.expectErased()
}

func TestPurgedKeysMatchInTheTypesOfEachRelative(t *testing.T) {
	t.Parallel()
	l := newTables(t, "id string, ts int", byID, `{"id":"1","ts":1}`)
	l.branch("b", "")
	l.do("b:t", writetest.Alteration("type id=int64", "rename id=n"), upsert(`{"n":7,"ts":1}`, `{"n":8,"ts":1}`), write.Delete{Inputs: lines(`{"n":9,"ts":5}`)})
	l.do("t", upsert(`{"id":"9","ts":1}`), purge.Purge{Keys: lines(`{"id":"007"}`, `{"id":"8"}`, `{"id":"text"}`)})
	where := writetest.Where(func(row string) bool { return row == `{"id":"9","ts":1}` })
	l.do("t", purge.Purge{Where: &where})
	l.do("b:t", upsert(`{"n":9,"ts":2}`)) // stale, had the tombstone stayed
	l.expect("b:t/latest", `{"n":1,"ts":1}`, `{"n":7,"ts":1}`, `{"n":9,"ts":2}`)
	l.expectSound()
}

func TestAPurgeKeepsASharedIndexEntryWhoseRowOneRelativeHasVacuumed(t *testing.T) {
	t.Parallel()
	l := newTables(t, "id int, v string", byID, row(0, "v", "kept"))
	l.do("t", upsert(row(1, "v", "a"), row(2, "v", "b")))
	l.clone("t", "u")
	l.do("t", upsert(row(0, "v", secret)))
	l.vacuum()
	l.purge("t", "v")
	if result := l.do("u", upsert(row(0, "v", "again"))); result.Updated != 1 {
		t.Errorf("the clone's upsert gives %+v", result)
	}
	l.expectErased()
}

func TestAPurgeErasesTheInputsOfARelativeByItsOwnColumns(t *testing.T) {
	t.Parallel()
	l := newTables(t, "id int, v string", byID, row(0, "v", "kept"))
	l.branch("b", "")
	l.do("b:t", writetest.Alteration("rename v=w"))
	waiting := filepath.Join(l.Dir, lake.InboxFolder, l.table("b:t").ID, "rows.csv")
	must(0, errors.Join(os.MkdirAll(filepath.Dir(waiting), 0o777), os.WriteFile(waiting, []byte("id,w\n1,"+secret+"\n2,kept\n"), 0o666)))
	if l.purge("t", "v"); string(must(os.ReadFile(waiting))) != "id,w\n2,kept\n" {
		t.Errorf("the input is %q", must(os.ReadFile(waiting)))
	}
}

func TestAPurgeIsUnfinishedWhileAPrivateLakeHasFilesOfTheFamily(t *testing.T) {
	t.Parallel()
	l := newTables(t, "id int, v string", byID, row(0, "v", "kept"), row(1, "v", secret))
	l.clone("t", "u")
	ctx, private, err := l.Private(t.Context(), false)
	must(0, err)
	entry, fork := must(private.LeaseTables(ctx))[1], must(private.NewBranch(ctx))
	must(0, fork.Update(ctx, func(tx *meta.Tx) error {
		_, err := private.Fork(tx, entry, entry.Head)
		return err
	}))
	must(compactAll.Run(ctx, must(fork.Table(ctx, "u")), write.Options{}))
	_, err = purge.Purge{Keys: lines(`{"id":1}`)}.Run(t.Context(), l.table("t"), write.Options{})
	if !errors.Is(err, purge.ErrNotAllPurged) || !strings.Contains(err.Error(), "open SQL transaction") || len(l.holders()) == 0 {
		t.Errorf("the purge gives %v", err)
	}
	private.Close(nil)
	if l.vacuum(); len(must(meta.Query(t.Context(), l, (*meta.Tx).Purges)).Unfinished) > 0 {
		t.Error("vacuum has not finished the purge")
	}
	l.expectErased()
}
