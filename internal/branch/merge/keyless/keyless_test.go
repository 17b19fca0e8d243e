package keyless_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
)

// run makes some writes, which are separated by commas.
func (t *table) run(script string) {
	for step := range strings.SplitSeq(script, ", ") {
		if step == "" {
			continue
		}
		words := strings.Fields(step)
		switch args := words[1:]; words[0] {
		case "append":
			t.do(write.Append{Inputs: inputsOf(args...)})
		case "delete":
			t.do(deletion(args[0]))
		case "delete-copy": // one of several equal rows
			t.do(write.Edit{Operation: "delete", Evaluate: func(ctx context.Context, e *edit.Edits) error {
				return matching(args[0]).Select(ctx, e.Rows, false, func(ids []view.RowID) error {
					e.Delete(ids[args[1][0]-'0':][:1])
					return nil
				})
			}})
		case "set":
			t.do(update(args[0], 1, args[1][0]))
		case "engine-set": // by copy-on-write
			t.do(writetest.EngineEdit{CopiesOnWrite: true, Change: func(row string) string {
				if digits(row) == args[0] {
					return fmt.Sprintf(`{"p":%c,"v":%c}`, args[1][0], args[1][1])
				}
				return row
			}})
		case "overwrite":
			t.do(write.Overwrite{Inputs: inputsOf(args...)})
		case "partitions":
			t.do(write.Overwrite{Inputs: inputsOf(args...), Partitions: true})
		case "where":
			t.do(write.Overwrite{Inputs: inputsOf(args[1:]...), Where: matching(args[0])})
		case "compact":
			t.do(maintain.Compact{SortBy: []string{"v"}})
		case "convert":
			t.do(writetest.Alteration("type v=" + args[0]))
		case "drop":
			t.do(writetest.Alteration("drop v"))
		case "restore":
			t.do(restore.Restore{Version: args[0]})
		}
	}
}

func TestTwoSidesChanges(t *testing.T) {
	const refused = "refused"
	for name, c := range map[string]struct {
		source, target             string
		conflicts                  string
		ifSourceWins, ifTargetWins string
	}{
		"equal appends":                   {"append 13", "append 13", "", "11 11 12 13 13 21", ""},
		"equal deletes":                   {"delete 12", "delete 12, compact", "", "11 11 21", ""},
		"the same duplicate":              {"delete-copy 11 0, compact", "compact, delete-copy 11 0", "", "11 12 21", ""},
		"different duplicates":            {"delete-copy 11 0, compact", "compact, delete-copy 11 1", "", "12 21", ""},
		"a row that was appended again":   {"delete 12, append 12, compact", "delete 12", "", "11 11 12 21", ""},
		"an update to another's values":   {"set 12 3, set 11 2, compact", "delete 12", "12/13/", "12 12 13 21", "12 12 21"},
		"two updates":                     {"set 12 3, set 13 4, append 15", "convert string, set 12 5", "12/14/15", "11 11 14 15 21", "11 11 15 15 21"},
		"equal updates":                   {"set 12 3", "set 12 3", "12/13/13", "11 11 13 21", "11 11 13 21"},
		"an update that the source undid": {"set 12 3, set 13 2", "delete 12", "", "11 11 21", ""},
		"an update that the target undid": {"set 12 4", "set 12 3, compact, set 13 2", "", "11 11 14 21", ""},
		"a restored overwrite":            {"overwrite 12 33, restore 0", "set 12 3", "", "11 11 13 21", ""},
		"a restored update":               {"delete 12", "set 12 3, compact, restore 0, compact", "", "11 11 21", ""},
		"an overwrite and an append":      {"overwrite 14", "append 15", "", "14 15", ""},
		"an overwrite and an update":      {"overwrite 14", "set 12 3", "12//13", "14", refused},
		"an overwrite and a delete":       {"delete 12", "partitions 14, compact", "12//", refused, "14 21"},
		"two overwrites":                  {"overwrite 14", "overwrite 35, append 16", "//35 11// 11// 12// 21//", "14 16", "16 35"},
		"other partitions":                {"partitions 14", "partitions 25", "", "14 25", ""},
		"a shared partition":              {"partitions 14 24", "partitions 25 35", "21//", "14 24 35", "14 25 35"},
		"a new partition":                 {"partitions 34", "partitions 35", "//35 /34/", "11 11 12 21 34", "11 11 12 21 35"},
		"other predicates":                {"where 1[23] 13, delete 11", "where 14 14, delete 11", "", "13 14 21", ""},
		"overlapping predicates":          {"where 1[23] 13, where 17 17", "where 1[24] 14", "12//", "11 11 13 14 17 21", "11 11 13 14 17 21"},
		"one predicate":                   {"where 1[45] 14, where 17 17", "where 1[45] 15, compact", "//15 /14/", "11 11 12 14 17 21", "11 11 12 15 17 21"},
		"engines' updates of two rows":    {"engine-set 12 13, compact", "engine-set 11 14", "", "13 14 14 21", ""},
		"engines' updates of one row":     {"engine-set 12 33", "engine-set 12 44", "12//", refused, refused},
		"an engine's update and ours":     {"engine-set 12 13", "set 12 4", "12//14", "11 11 13 21", refused},
		"a row that an engine carried":    {"engine-set 12 13", "set 11 4", "", "13 14 14 21", ""},
		"an engine and an overwrite":      {"engine-set 12 13", "overwrite 14", "12//", refused, "14"},
		"a predicate that is lost":        {"where 14 14, set 14 6", "where 15 15", "//15", refused, "11 11 12 15 16 21"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			main := newTable(t, "11", "12", "11", "21")
			source := main.branch("source")
			source.run(c.source)
			main.run(c.target)
			outcome := func(prefer threeway.Preference) string {
				target := main.branch("prefer-" + string(prefer))
				if _, conflicts := target.mergeFrom(source, prefer); conflicts != nil {
					return refused
				}
				return strings.Join(sorted(target.rows()), " ")
			}
			if got := outcome(threeway.Source); got != c.ifSourceWins {
				t.Errorf("the source's win gives %s", got)
			}
			if got := outcome(threeway.Target); got != cmp.Or(c.ifTargetWins, c.ifSourceWins) {
				t.Errorf("the target's win gives %s", got)
			}
			if _, conflicts := main.mergeFrom(source, threeway.Neither); strings.Join(conflicts, " ") != c.conflicts {
				t.Errorf("the conflicts are %v", conflicts)
			}
		})
	}
}

func TestAnUpdateThatEndsWithTheOldValuesIsNoChange(t *testing.T) {
	for _, c := range []struct{ before, source, want string }{
		{"", "set 12 3, set 13 2, set 21 2", "update_preimage 21, update_postimage 22"},
		{"", "set 12 3, drop", ""},
		{"set 12 3, set 13 2", "set 21 2, restore 0", ""},
	} {
		main := newTable(t, "12", "21")
		main.run(c.before)
		source := main.branch("source")
		source.run(c.source)
		var changes []string
		if result, _ := main.mergeFrom(source, threeway.Neither); !result.Unchanged {
			changes = main.changes(result.Version)
		}
		if got := strings.Join(changes, ", "); got != c.want {
			t.Errorf("%q gives the changes %q", c.source, got)
		}
	}
}

func TestAMergePassesOnThePredicatesOfItsOverwrites(t *testing.T) {
	main := newTable(t, "11")
	first, other, again := main.branch("first"), main.branch("other"), main.branch("again")
	first.run("where 1[23] 12, where 14 14")
	other.run("where 15 15")
	again.run("where 13 13")
	main.mergeFrom(first, threeway.Neither)
	if _, conflicts := main.mergeFrom(other, threeway.Neither); conflicts != nil {
		t.Errorf("another predicate gives the conflicts %v", conflicts)
	}
	if _, conflicts := main.mergeFrom(again, threeway.Neither); !slices.Equal(conflicts, []string{"/13/"}) {
		t.Errorf("an overlapping predicate gives the conflicts %v", conflicts)
	}
}

func TestAppendedRowsKeepTheirOrder(t *testing.T) {
	main := newTable(t, "10", "10", "10")
	source := main.branch("source")
	source.run("append 11, compact, append 19 18, append 17 12 12, delete 12, append 16") // the files are copied and adopted in turn
	main.run("append 15")
	main.mergeFrom(source, threeway.Neither)
	if got := strings.Join(main.rows(), " "); got != "10 10 10 15 11 19 18 17 16" {
		t.Errorf("got %s", got)
	}
}

func TestLongRunsOfRowsInAnotherOrder(t *testing.T) {
	main := newTable(t, slices.Concat(slices.Repeat([]string{"13"}, 3000), slices.Repeat([]string{"12"}, 100), slices.Repeat([]string{"11"}, 100))...)
	source := main.branch("source")
	source.run("delete-copy 13 7, set 12 4, delete 11, compact")
	main.run("delete-copy 13 8, delete-copy 11 0, compact")
	r, _ := main.mergeFrom(source, threeway.Neither)
	want := slices.Concat(slices.Repeat([]string{"13"}, 2998), slices.Repeat([]string{"14"}, 100))
	if got := main.rows(); !slices.Equal(got, want) || r.Inserted != 0 || r.Updated != 100 || r.Deleted != 100 {
		t.Errorf("got %d rows from %+v", len(got), r)
	}
}

func TestAMergeReadsAndWritesNoDataFileThatItCanShare(t *testing.T) {
	main := newTable(t, "11", "12", "21")
	main.Lake.Inlining.CommitBytes = 0
	source := main.branch("source")
	source.run("compact, delete 11, append 13, set 21 2")
	main.run("append 14, compact")
	writetest.Watch(main.Lake, func(name string) {
		if strings.HasSuffix(name, ".parquet") {
			t.Errorf("the merge reads %s", name)
		}
	})
	files := func() int {
		return len(must(filepath.Glob(filepath.Join(main.Lake.Dir, lake.DataFolder, "*", "*.parquet"))))
	}
	before := files()
	if r, _ := main.mergeFrom(source, threeway.Neither); r.Inserted != 1 || r.Updated != 1 || r.Deleted != 1 || files() != before {
		t.Errorf("got %+v, and %d new files", r, files()-before)
	}
}

func TestValuesThatChangeWithoutAWriteAreUpdates(t *testing.T) {
	for name, c := range map[string]struct {
		before, source func(*table)
		want           string
	}{
		"a restored column": {func(t *table) { t.do(writetest.Alteration("drop v")) }, func(t *table) { t.run("restore 1") }, "update_postimage 12"},
		"a respelt text":    {func(t *table) { t.run("convert string, append 12.50") }, func(t *table) { t.run("convert double, convert string") }, "update_postimage 125"},
	} {
		main := newTable(t, "12", "21")
		main.run("delete 21")
		c.before(main)
		source, third, other := main.branch("source"), main.branch("third"), main.branch("other")
		c.source(source)
		main.do(maintain.Compact{})
		result, conflicts := main.mergeFrom(source, threeway.Neither)
		if conflicts != nil || !slices.Contains(main.changes(result.Version), c.want) || !slices.Equal(sorted(main.rows()), sorted(source.rows())) {
			t.Errorf("%s gives %v, and the conflicts %v; want %v", name, main.rows(), conflicts, source.rows())
		}
		if third.mergeFrom(main, threeway.Neither); !slices.Equal(sorted(third.rows()), sorted(source.rows())) {
			t.Errorf("%s reaches a third branch as %v; want %v", name, third.rows(), source.rows())
		}
		other.do(update("1.*", 0, '3'))
		_, forth := other.mergeFrom(source, threeway.Neither)
		if _, back := source.mergeFrom(other, threeway.Neither); len(forth) != 1 || len(back) != 1 {
			t.Errorf("%s and an update give the conflicts %v, and in the other direction %v", name, forth, back)
		}
	}
}

// forgetTracking makes the newest version's files look as a release without row tracking wrote them.
func (t *table) forgetTracking() {
	must(0, t.Lake.Update(t.t.Context(), func(tx *meta.Tx) (err error) {
		entry := must(t.Entry(tx))
		for _, r := range must(tx.Manifest(entry, entry.Head)) {
			r.File.Birth, r.File.Tracking = manifest.Birth{}, nil
			err = errors.Join(err, tx.PutManifestEntry(entry.ID, r))
		}
		return err
	}))
}

func TestFilesFromBeforeRowTracking(t *testing.T) {
	for _, c := range [][3]string{
		{"restore 0", "set 12 4, delete 11", "14"},
		{"set 12 4, delete-copy 11 0", "restore 0, compact", "11 14"},
		{"restore 0, delete 11", "restore 0, append 14", "12 14"},
		{"convert string, delete 11", "compact, set 12 4", "13 14"},
	} {
		main := newTable(t, "11", "12", "11")
		main.forgetTracking()
		main.run("append 13, compact")
		main.forgetTracking()
		source := main.branch("source")
		source.run(c[0])
		main.run(c[1])
		if _, conflicts := main.mergeFrom(source, threeway.Neither); conflicts != nil || strings.Join(sorted(main.rows()), " ") != c[2] {
			t.Errorf("%q gives %v, and the conflicts %v", c, main.rows(), conflicts)
		}
	}
}
