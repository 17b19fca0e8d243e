package read_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

// netChanges returns the rows of a folder in diff/ as "type values", without the commit's version and time.
func netChanges(t *testing.T, tree *read.Tree, folder string) (changes []string) {
	t.Helper()
	for _, row := range writetest.ReadFolder(t, tree, folder) {
		values, rest, _ := strings.Cut(row, `,"_change_type":"`)
		change, _, _ := strings.Cut(rest, `"`)
		changes = append(changes, strings.TrimPrefix(change, "update_")+" "+strings.ReplaceAll(values[1:], `"`, ""))
	}
	slices.Sort(changes)
	return changes
}

func expectDiff(t *testing.T, table *writetest.Table, versions string, want ...string) {
	t.Helper()
	if got := netChanges(t, table.Tree, "t/diff/"+versions); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("diff/%s has\n%q, want\n%q", versions, got, want)
	}
}

func upsert(table *writetest.Table, rows ...string) {
	table.Do(write.Upsert{Inputs: writetest.JSON(rows...)})
}

func deleteID(table *writetest.Table, id int) {
	table.Do(writetest.DeleteWhere(func(row string) bool { return strings.HasPrefix(row, fmt.Sprintf(`{"id":%d,`, id)) }))
}

func keyedTable(t *testing.T, rows ...string) *writetest.Table {
	return writetest.New(t, write.Create{Inputs: writetest.JSON(strings.Join(rows, "\n")), Key: []string{"id"}})
}

func TestADiffHasOnlyTheNetChanges(t *testing.T) {
	table := writetest.Keyed(t, 4)
	upsert(table, `{"id":0,"v":1}`, `{"id":1,"v":1}`, `{"id":8,"v":1}`, `{"id":9,"v":1}`)
	upsert(table, `{"id":0,"v":2}`, `{"id":1,"v":0}`)
	upsert(table, `{"id":0,"v":3}`)
	deleteID(table, 8)
	deleteID(table, 2)
	table.Do(maintain.Compact{})

	net := []string{"preimage id:0,v:0", "postimage id:0,v:3", "delete id:2,v:0", "insert id:9,v:1"}
	expectDiff(t, table, "0..5", net...)
	expectDiff(t, table, "v0..", net...)
	expectDiff(t, table, "5..6")
	expectDiff(t, table, "3..3")
	expectDiff(t, table, "6..0", "preimage id:0,v:3", "postimage id:0,v:0", "insert id:2,v:0", "delete id:9,v:1")
	expectDiff(t, table, "..5", "insert id:0,v:3", "insert id:1,v:0", "insert id:3,v:0", "insert id:9,v:1")

	columns := func(path string) schema.Schema { return must(table.Tree.Rows(t.Context(), path)).Schema() }
	if got, want := columns("t/diff/0..5"), columns("t/changes/0..5"); !reflect.DeepEqual(got, want) {
		t.Errorf("the columns are %v, but those of changes/ are %v", got, want)
	}
	if entries := must(fs.ReadDir(table.Tree.FS(t.Context()), "t/diff")); len(entries) > 0 {
		t.Errorf("a walk of the tree would compare %v", entries)
	}
	for _, path := range []string{"3", "0..7", "0..nope", "0..5/part-v0-to-v5-00000.0000000000000000.parquet", "0../part-v0-to-v9-00000.x.parquet"} {
		if _, err := table.Tree.Rows(t.Context(), "t/diff/"+path); !errors.Is(err, lake.ErrNotFound) {
			t.Errorf("diff/%s: %v", path, err)
		}
	}
}

func TestADiffWithoutAKeyCountsEqualRows(t *testing.T) {
	table := writetest.New(t, write.Create{Inputs: writetest.JSON(`{"v":1}`, `{"v":1}`, `{"v":1}`, `{"v":2}`)})
	table.Do(write.Overwrite{Inputs: writetest.JSON(`{"v":3}`, `{"v":2}`, `{"v":1}`, `{"v":2}`)})
	expectDiff(t, table, "0..1", "delete v:1", "delete v:1", "insert v:2", "insert v:3")
}

func TestADiffAcrossSchemaChanges(t *testing.T) {
	for name, c := range map[string]struct {
		steps         []string
		row           string // upserted after the steps
		forward, back []string
	}{
		"rename": {steps: []string{"rename s=text", "rename id=k"}, row: `{"k":1,"n":1,"text":"x"}`,
			forward: []string{"preimage k:1,n:1,text:1.50", "postimage k:1,n:1,text:x"}, back: []string{"preimage id:1,n:1,s:x", "postimage id:1,n:1,s:1.50"}},
		"add": {steps: []string{"add more struct<a int64>"}, row: `{"id":1,"n":1,"s":"1.50","more":{"a":5}}`,
			forward: []string{"preimage id:1,n:1,s:1.50,more:null", "postimage id:1,n:1,s:1.50,more:{a:5}"}},
		"drop": {steps: []string{"drop n"},
			back: []string{"preimage id:1,n:null,s:1.50", "postimage id:1,n:1,s:1.50"}},
		"drop and add": {steps: []string{"drop n", "add n int64"},
			forward: []string{"preimage id:1,s:1.50,n:1", "postimage id:1,s:1.50,n:null"}, back: []string{"preimage id:1,n:null,s:1.50", "postimage id:1,n:1,s:1.50"}},
		"widen": {steps: []string{"type n=decimal(30,2)"}, row: `{"id":2,"n":0.25,"s":"2"}`,
			forward: []string{"preimage id:2,n:null,s:2", "postimage id:2,n:0.25,s:2"}, back: []string{"preimage id:2,n:0.25,s:2", "postimage id:2,n:null,s:2"}},
		"convert": {steps: []string{"type s=float64"},
			back: []string{"preimage id:1,n:1,s:1.5", "postimage id:1,n:1,s:1.50"}},
		"convert the key": {steps: []string{"type id=string"}, row: `{"id":"2","s":"x"}`,
			forward: []string{"preimage id:2,n:null,s:2", "postimage id:2,n:null,s:x"}, back: []string{"preimage id:2,n:null,s:x", "postimage id:2,n:null,s:2"}},
	} {
		t.Run(name, func(t *testing.T) {
			table := keyedTable(t, `{"id":1,"n":1,"s":"1.50"}`, `{"id":2,"n":null,"s":"2"}`)
			for _, step := range c.steps {
				table.Alter(step)
			}
			if c.row != "" {
				upsert(table, c.row)
			}
			expectDiff(t, table, "0..", c.forward...)
			expectDiff(t, table, "latest..0", c.back...)
		})
	}
}

func TestADeletedValueThatDoesNotFitTheNewTypeIsShownAsText(t *testing.T) {
	table := keyedTable(t, `{"id":1,"s":"n/a"}`, `{"id":2,"s":"2"}`)
	deleteID(table, 1)
	table.Alter("type s=int64")
	expectDiff(t, table, "0..", "delete id:1,s:n/a")
	deleteID(table, 2)
	expectDiff(t, table, "0..", "delete id:1,s:n/a", "delete id:2,s:2")
}

func TestAFilterSeesTheOldRowsOfADiffByTheirOwnFields(t *testing.T) {
	table := writetest.Keyed(t, 20_000) // too many for a pack
	table.Alter("drop v")
	table.Alter("add v int64")
	rows, count := must(table.Tree.Rows(t.Context(), "t/diff/0..")), 0
	for row, err := range read.Values[map[string]any](t.Context(), rows, []string{"v", "_change_type"}, view.Condition{Column: "v", Passes: view.Equal, Values: []any{0}}) {
		if count++; err != nil || row["_change_type"] != "update_preimage" {
			t.Fatal(row, err)
		}
	}
	if count != 20_000 || len(writetest.ReadFolder(t, table.Tree, "t/diff/0..")) != 40_000 {
		t.Errorf("%d rows passed", count)
	}
}

func TestAListedDiffOutlastsCommitsAndTheVacuumOfTheVersionsBetween(t *testing.T) {
	table := writetest.Keyed(t, 3)
	for v := range 3 {
		upsert(table, fmt.Sprintf(`{"id":1,"v":%d}`, v+1))
	}
	listed, tree := map[string][]byte{}, table.Tree.FS(t.Context())
	for _, name := range must(fs.Glob(tree, "t/diff/0../*")) {
		listed[name] = must(fs.ReadFile(tree, name))
	}
	table.Tree.Close()

	table = writetest.Open(t, table.Lake.Dir)
	table.Do(write.Tag{Name: "start", Version: "0"})
	table.Do(write.Tag{Name: "end", Version: "3"})
	upsert(table, `{"id":2,"v":4}`)
	must(maintain.Vacuum(t.Context(), table.Lake, maintain.VacuumOptions{Retain: new(time.Duration(0))}))
	if _, err := table.Tree.Rows(t.Context(), "t/diff/1..3"); !errors.Is(err, lake.ErrNotFound) {
		t.Errorf("a vacuumed end: %v", err)
	}
	expectDiff(t, table, "start..end", "preimage id:1,v:0", "postimage id:1,v:3")
	for name, want := range listed {
		if got, err := fs.ReadFile(table.Tree.FS(t.Context()), name); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s has changed since it was listed: %v", name, err)
		}
	}
	if len(listed) != 2 {
		t.Errorf("%d files were listed", len(listed))
	}
}

func TestAReaderOfADiffLeasesOnlyItsEnds(t *testing.T) {
	table := writetest.Keyed(t, 3)
	for v := range 4 {
		upsert(table, fmt.Sprintf(`{"id":1,"v":%d}`, v+1))
	}
	ctx, done := lake.Reading(t.Context())
	defer done()
	must(table.Tree.Rows(ctx, "t/diff/2..0"))
	must(fs.ReadDir(table.Tree.FS(t.Context()), "t/diff/1..3")) // a listing alone keeps nothing
	must(maintain.Vacuum(t.Context(), writetest.Open(t, table.Lake.Dir).Lake, maintain.VacuumOptions{Retain: new(time.Duration(0))}))
	if kept := must(fs.Glob(table.Tree.FS(t.Context()), "t/v[0-9]")); !slices.Equal(kept, []string{"t/v0", "t/v2", "t/v4"}) {
		t.Errorf("vacuum has kept %v", kept)
	}
}

func TestADiffShowsTheFirstValuesOfAnUntypedColumn(t *testing.T) {
	table := keyedTable(t, `{"id":1,"u":null}`, `{"id":2,"u":null}`)
	upsert(table, `{"id":2,"u":{"x":[1]}}`)
	expectDiff(t, table, "0..1", "preimage id:2,u:null", "postimage id:2,u:{x:[1]}")
	expectDiff(t, table, "1..0", "preimage id:2,u:{x:[1]}", "postimage id:2,u:null")
}

func TestADiffReadsNoSharedRows(t *testing.T) {
	table := writetest.Keyed(t, 1000)
	table.Alter("add note string")
	table.Do(write.Append{Inputs: writetest.JSON(`{"id":1000,"note":"new"}`)})
	deleteID(table, 5)
	writetest.Watch(table.Lake, func(name string) {
		if path.Ext(name) == ".parquet" {
			t.Errorf("%s was opened", name)
		}
	})
	for versions, want := range map[string]int64{"0..1": 0, "0..2": 1, "2..3": 1, "..3": 1000} {
		if got := must(table.Tree.Rows(t.Context(), "t/diff/"+versions)).Count(); got != want {
			t.Errorf("diff/%s has %d rows, want %d", versions, got, want)
		}
	}
}

func FuzzParseDiffFileName(f *testing.F) {
	f.Add("part-v3-to-v7-00001.0123456789abcdef.parquet")
	f.Add("part-to-v7-00000.dt=1.0123456789abcdef.parquet")
	f.Add("part-v-2-to-v+7--1.")
	f.Fuzz(func(t *testing.T, name string) {
		if r, number, ok := view.ParseDiffFileName(name); ok && (r.From < -1 || r.To < 0 || number < 0) {
			t.Errorf("%q gives %v and %d", name, r, number)
		}
	})
}
