package versions

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lakefs-mount/meta"
)

// branched is a lake whose table t has a key, with shorthands that take a branch's name.
type branched struct {
	*testing.T
	*Lake
}

func newBranched(t *testing.T) branched {
	t.Parallel()
	b := branched{t, newLake(t)}
	b.engine().Inlining = allFiles
	must(b.Create(t.Context(), "t", jsonInputs(`{"id":0,"v":0}`), CreateOptions{Key: []string{"id"}}))
	return b
}

func (b branched) on(name string) *Lake     { return must(b.Branch(b.Context(), name)) }
func (b branched) table(name string) *Table { return must(b.on(name).Table(b.Context(), "t")) }

func (b branched) branch(name, from string) {
	must(b.CreateBranch(b.Context(), name, BranchOptions{From: from}))
}

func (b branched) merge(source, target string) {
	must(b.on(target).Merge(b.Context(), source, MergeOptions{}))
}

func (b branched) set(name string, id, v int, txnID ...string) Result {
	options := UpsertOptions{WriteOptions: WriteOptions{TxnID: strings.Join(txnID, "")}}
	return must(b.table(name).Upsert(b.Context(), jsonInputs(fmt.Sprintf(`{"id":%d,"v":%d}`, id, v)), options))
}

func (b branched) vacuum(dryRun bool) []VacuumResult {
	endListings(b.Lake)
	return must(b.Vacuum(b.Context(), VacuumOptions{Retain: new(time.Duration(0)), DryRun: dryRun}))
}

func (b branched) objects() int {
	return len(must(filepath.Glob(filepath.Join(b.Dir(), dataFolder, "*", "*"))))
}

// expect takes the values of the ids from 0 on.
func (b branched) expect(name string, values ...int) {
	b.Helper()
	var want []string
	for id, v := range values {
		want = append(want, fmt.Sprintf(`{"id":%d,"v":%d}`, id, v))
	}
	if got := sorted(readRows(b.T, b.on(name), "t")); !slices.Equal(got, want) {
		b.Errorf("%s has %s, want %s", name, got, want)
	}
}

func (b branched) expectUnmerged(name string, want int64) {
	b.Helper()
	info, err := b.DeleteBranch(b.Context(), name, false)
	if info.Unmerged != want || errors.Is(err, ErrUnmerged) != (want > 0) {
		b.Errorf("deleting %s gives %+v and %v, want %d unmerged commits", name, info, err, want)
	} else if err == nil {
		must(b.UndeleteBranch(b.Context(), name, ""))
	}
}

func TestOnlyUsersWritesCountAsUnmerged(t *testing.T) {
	b := newBranched(t)
	b.branch("a", "")
	b.set("main", 1, 1)
	b.merge("main", "a")
	must(b.table("a").Compact(t.Context(), CompactOptions{}))
	b.expectUnmerged("a", 0)

	b.set("a", 2, 2)
	must(b.on("a").Rename(t.Context(), "t", "u", WriteOptions{}))
	b.branch("child", "a")
	b.expectUnmerged("a", 2)
	b.expectUnmerged("child", 0)
	must(b.DeleteBranch(t.Context(), "a", true))
	b.expectUnmerged("child", 2) // it is now the only branch with those
	b.merge("child", "main")
	b.expectUnmerged("child", 0)
}

func TestVacuumFreesADeletedBranchAsItsDryRunSays(t *testing.T) {
	b := newBranched(t)
	before := b.objects()
	b.branch("a", "")
	b.set("a", 1, 1)
	must(b.DeleteBranch(t.Context(), "a", true))
	must(b.Vacuum(t.Context(), VacuumOptions{}))
	must(b.UndeleteBranch(t.Context(), "a", ""))
	b.expect("a", 0, 1)

	must(b.DeleteBranch(t.Context(), "a", true))
	planned := b.vacuum(true)
	for i := range planned {
		planned[i].DryRun = false
	}
	if done := b.vacuum(false); !slices.Equal(done, planned) || b.objects() != before {
		t.Errorf("vacuum gives %+v after the dry run %+v, and leaves %d objects, not %d", done, planned, b.objects(), before)
	}
	if _, err := b.UndeleteBranch(t.Context(), "a", ""); !errors.Is(err, ErrNotFound) {
		t.Errorf("a freed branch comes back: %v", err)
	}
	if left := must(meta.Query(t.Context(), b.engine(), (*meta.Tx).AllDroppedTables)); len(left) > 0 {
		t.Errorf("the branch has left %+v", left)
	}
}

func TestNightlyBranchesLeaveOnlyCommitsAndLinks(t *testing.T) {
	b := newBranched(t)
	must(b.Create(t.Context(), "log", jsonInputs(`{"n":0}`), CreateOptions{}))
	night := func(n int) map[string]int {
		b.branch("nightly", "")
		on := b.on("nightly")
		must(on.Create(t.Context(), "stage", jsonInputs(`{"n":1}`), CreateOptions{}))
		must(on.Drop(t.Context(), "stage", DropOptions{}))
		must(must(on.Table(t.Context(), "log")).Overwrite(t.Context(), jsonInputs(fmt.Sprintf(`{"n":%d}`, n)), OverwriteOptions{}))
		b.merge("nightly", "main")
		must(b.DeleteBranch(t.Context(), "nightly", false))
		b.vacuum(false)
		left := map[string]int{"files": len(must(filepath.Glob(filepath.Join(b.Dir(), "*", "*")))) + b.objects()}
		must(0, b.engine().View(t.Context(), func(tx *meta.Tx) error {
			return tx.KV().Scan(nil, nil, func(key, _ []byte) error {
				if key[0] != 'c' && key[0] != 'j' {
					left[string(key[:1])]++
				}
				return nil
			})
		}))
		return left
	}
	if first, second := night(1), night(2); !maps.Equal(first, second) {
		t.Errorf("one night leaves %v, and two leave %v", first, second)
	}
}

func TestOnlyUnmergedCommitsKeepADeletedBranchForALongRetention(t *testing.T) {
	b := newBranched(t)
	must(b.Create(t.Context(), "audit", jsonInputs(`{"n":1}`), CreateOptions{Options: map[string]string{"retain": "3650d"}}))
	for id, name := range []string{"merged", "unmerged"} {
		b.branch(name, "")
		if b.set(name, id, 1); name == "merged" {
			b.merge(name, "main")
		}
		must(b.DeleteBranch(t.Context(), name, true))
	}
	must(0, b.engine().Update(t.Context(), func(tx *meta.Tx) (err error) {
		for _, was := range must(tx.DeletedBranches()) {
			older := was
			older.Deleted -= DefaultRetention.Microseconds()
			err = errors.Join(err, tx.ReplaceBranch(was, older))
		}
		return err
	}))
	endListings(b.Lake)
	must(b.Vacuum(t.Context(), VacuumOptions{}))
	tables := must(meta.Query(t.Context(), b.engine(), (*meta.Tx).AllTables))
	if left := must(b.DeletedBranches(t.Context())); len(left) != 1 || left[0].Name != "unmerged" || len(tables) != 4 {
		t.Errorf("vacuum leaves the branches %+v, and %d tables", left, len(tables))
	}
}

func TestAMergeCanBeDoneAgainFromARetainedTimeOrATag(t *testing.T) {
	for kind, retain := range map[string]time.Duration{"time": time.Hour, "tag": 0} {
		t.Run(kind, func(t *testing.T) {
			b := newBranched(t)
			b.branch("a", "")
			b.set("a", 0, 5)
			from := b.set("main", 1, 1).Time.String()
			if kind == "tag" {
				from = "before"
				must(b.Tag(t.Context(), from, "latest", TagOptions{}))
			}
			b.merge("a", "main")
			endListings(b.Lake)
			must(b.Vacuum(t.Context(), VacuumOptions{Retain: &retain}))
			b.branch("again", from)
			b.merge("a", "again")
			b.expect("again", 5, 1)
		})
	}
}

func TestVacuumKeepsTheBaseOfTheBasesOfACrissCross(t *testing.T) {
	b := newBranched(t)
	b.branch("a", "")
	b.set("a", 0, 5)
	b.set("main", 1, 1)
	b.branch("copy", "a")
	b.merge("main", "a")
	b.merge("copy", "main")
	must(b.DeleteBranch(t.Context(), "copy", false))
	b.set("a", 0, 6)
	b.vacuum(false)
	b.merge("a", "main")
	b.expect("main", 6, 1)
}

func TestABranchFromAnInheritedTagIgnoresThatMainHasMovedIt(t *testing.T) {
	for _, drops := range []bool{false, true} {
		t.Run(fmt.Sprint(drops), func(t *testing.T) {
			b := newBranched(t)
			must(b.Tag(t.Context(), "first", "latest", TagOptions{}))
			b.set("main", 0, 1)
			must(b.Tag(t.Context(), "second", "latest", TagOptions{}))
			b.branch("a", "")
			must(b.Tag(t.Context(), "first", "second", TagOptions{Force: true}))
			if drops {
				must(b.on("a").Drop(t.Context(), "t", DropOptions{}))
				b.vacuum(false)
			}
			must(b.on("a").CreateBranch(t.Context(), "child", BranchOptions{From: "second"}))
			b.vacuum(false)
			must(b.table("child").Restore(t.Context(), "first", WriteOptions{}))
			b.expect("child", 0)
		})
	}
}

func TestLakeTagsDifferAfterTheClockIsSetBack(t *testing.T) {
	b := newBranched(t)
	b.branch("a", "")
	must(0, b.engine().Update(t.Context(), func(tx *meta.Tx) error {
		link := must(tx.NewestLink())
		link.Time, link.IsMerge = link.Time+time.Hour.Microseconds(), true
		return tx.AddLink(link)
	}))
	for v, name := range []string{"first", "second"} {
		b.set("main", 0, v)
		must(b.Tag(t.Context(), name, "latest", TagOptions{}))
	}
	must(b.Restore(t.Context(), "second", WriteOptions{}))
	b.expect("main", 1)
}

func TestABranchOutlivesTheOneThatItWasMadeFrom(t *testing.T) {
	b := newBranched(t)
	b.branch("a", "")
	b.set("a", 1, 1)
	must(b.on("a").Create(t.Context(), "u", jsonInputs(`{"n":1}`), CreateOptions{}))
	b.branch("child", "a")
	must(b.DeleteBranch(t.Context(), "a", true))
	b.set("main", 0, 5)
	b.vacuum(false)
	b.set("child", 2, 2)
	b.merge("child", "main")
	must(b.DeleteBranch(t.Context(), "child", false))
	b.vacuum(false)
	b.vacuum(false) // the first table of u's family is gone, and its folder must not pass for that of a failed create
	if b.expect("main", 5, 1, 2); len(readRows(t, b.Lake, "u")) != 1 {
		t.Error("u has lost its row")
	}
	expectSound(t, b.Lake)
}

func TestABranchFromThePastMergesFromThere(t *testing.T) {
	b := newBranched(t)
	then := b.set("main", 1, 1).Time
	b.set("main", 0, 5)
	b.branch("recent", "")
	b.branch("old", then.String())
	b.expect("old", 0, 1)
	b.set("old", 1, 6)
	b.vacuum(false)
	b.merge("old", "recent")
	b.expect("recent", 5, 6)
	if _, err := b.CreateBranch(t.Context(), "gone", BranchOptions{From: then.Add(-time.Microsecond).Format(time.RFC3339Nano)}); !errors.Is(err, ErrNotFound) {
		t.Errorf("a branch from a vacuumed version gives %v", err)
	}
}

func TestABranchInheritsTheTransactionIDsFromBeforeItBegan(t *testing.T) {
	b := newBranched(t)
	b.set("main", 1, 1, "before")
	b.branch("a", "")
	b.set("main", 2, 2, "after")
	if before, after := b.set("a", 1, 9, "before"), b.set("a", 2, 3, "after"); !before.Repeated || after.Repeated {
		t.Errorf("the writes give %+v and %+v", before, after)
	}
	must(b.table("a").Restore(t.Context(), "0", WriteOptions{}))
	b.set("a", 1, 7, "before")
	b.expect("a", 0, 7)
	b.expect("main", 0, 1, 2)
}

func TestBranchesAndMergesBesideVacuumLoseNothing(t *testing.T) {
	b := newBranched(t)
	b.engine().Inlining = tinyInlining // so that forks write out each other's objects
	var work, vacuums sync.WaitGroup
	var isDone atomic.Bool
	vacuums.Go(func() {
		for !isDone.Load() {
			b.vacuum(false)
		}
	})
	const rounds = 5
	for id := range 3 {
		work.Go(func() {
			for v := 1; v <= rounds; v++ {
				name := fmt.Sprint("b", id)
				b.branch(name, "")
				b.set(name, id, -v)
				b.set(name, id, v)
				b.merge(name, "main")
				must(b.DeleteBranch(t.Context(), name, false))
			}
		})
	}
	work.Wait()
	isDone.Store(true)
	vacuums.Wait()
	b.expect("main", rounds, rounds, rounds)
	expectSound(t, b.Lake)
}
