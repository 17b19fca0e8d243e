package keyless_test

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/branch/merge"
	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
	"lakefs-mount/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// table is the table "t" on one branch. Its rows are written as two digits, of the partition column p and of v.
type table struct {
	*lake.Table
	t    *testing.T
	tree *read.Tree
}

func inputsOf(rows ...string) []input.Input {
	text := "p,v\n"
	for _, row := range rows {
		text += row[:1] + "," + row[1:] + "\n"
	}
	return []input.Input{{Path: "rows.csv", Reader: strings.NewReader(text)}}
}

// newTable returns main's table, in a lake whose metadata is in memory.
func newTable(t *testing.T, rows ...string) *table {
	op := write.Create{Inputs: inputsOf(rows...), Schema: must(schema.Parse("p int, v int")), PartitionBy: []string{"p"}}
	l := must(lake.OpenOrNew(filepath.Join(t.TempDir(), "lake")))
	l.DB = meta.New(new(kv.Memory))
	must(op.Run(t.Context(), l, "t", write.Options{}))
	return tableOn(t, read.NewTree(l, nil))
}

func tableOn(t *testing.T, tree *read.Tree) *table {
	return &table{must(tree.Lake.Table(t.Context(), "t")), t, tree}
}

func (t *table) branch(name string) *table {
	must(branch.Create{Name: name}.Run(t.t.Context(), t.Lake))
	return tableOn(t.t, t.tree.On(name))
}

func (t *table) do(op writetest.Operation) write.Result {
	return must(op.Run(t.t.Context(), t.Table, write.Options{}))
}

// digits returns the digits of a row in JSON, up to any commit columns.
func digits(row string) string {
	row, _, _ = strings.Cut(row, `"_c`)
	return strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, row)
}

func (t *table) rows() (rows []string) {
	for _, row := range writetest.Rows(t.t, t.tree, "t/latest") {
		rows = append(rows, digits(row))
	}
	t.tree.TimedLeases.Holder().Release()
	return rows
}

// changes returns the changes of a version, as in "insert 12".
func (t *table) changes(version int64) (changes []string) {
	for _, row := range writetest.Rows(t.t, t.tree, fmt.Sprint("t/changes/", version)) {
		_, kind, _ := strings.Cut(row, `"_change_type":"`)
		kind, _, _ = strings.Cut(kind, `"`)
		changes = append(changes, kind+" "+digits(row))
	}
	return changes
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

// matching is a predicate whose text is a pattern for rows, or several as a merge joins them.
func matching(text string) *edit.Predicate {
	pattern := regexp.MustCompile("^(" + strings.ReplaceAll(text, " OR ", "|") + ")$")
	p := writetest.Where(func(row string) bool { return pattern.MatchString(digits(row)) })
	p.Text = text
	return &p
}

func deletion(pattern string) write.Edit {
	return write.Edit{Operation: "delete", Evaluate: func(ctx context.Context, e *edit.Edits) error {
		return matching(pattern).Select(ctx, e.Rows, false, func(ids []view.RowID) error {
			e.Delete(ids)
			return nil
		})
	}}
}

// update sets a column of some rows to a digit.
func update(pattern string, column int, digit byte) write.Edit {
	return write.Edit{Operation: "update", Evaluate: func(ctx context.Context, e *edit.Edits) error {
		value := []byte{digit - '0', 0, 0, 0}
		if e.Rows.Projection.Layout.Schema.Fields[column].Type.Kind == schema.String {
			value = []byte{digit}
		}
		return writetest.UpdateWhere(*matching(pattern), column, value).Evaluate(ctx, e)
	}}
}

// mergeFrom returns the table's result, or else the conflicts, each as its rows in the base, the source and the target.
func (t *table) mergeFrom(source *table, prefer threeway.Preference) (result write.Result, conflicts []string) {
	t.t.Helper()
	op := merge.Merge{Source: source.Lake.Branch, Prefer: prefer}
	op.Predicate = func(_, text string) *edit.Predicate { return matching(text) }
	op.Conflict = func(c threeway.Conflict) error {
		conflicts = append(conflicts, digits(string(c.Base))+"/"+digits(string(c.Source))+"/"+digits(string(c.Target)))
		return nil
	}
	merged, err := op.Run(t.t.Context(), t.Lake, write.Options{})
	if (err != nil) != (conflicts != nil) {
		t.t.Fatalf("the merge gives %v, and the conflicts %v", err, conflicts)
	} else if len(merged.Tables) == 0 || err != nil {
		return write.Result{Unchanged: true}, sorted(conflicts)
	}
	return merged.Tables[0].Result, nil
}
