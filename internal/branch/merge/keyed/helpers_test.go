package keyed_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/branch/merge"
	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/check"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// row has the JSON of each cell that is not null.
type row map[string]string

func parseRow(text string) row {
	var cells map[string]json.RawMessage
	must(0, json.Unmarshal([]byte(text), &cells))
	r := row{}
	for name, cell := range cells {
		if string(cell) != "null" {
			r[name] = string(cell)
		}
	}
	return r
}

// world is a lake with the table "t". Its methods fail the test on any error.
type world struct {
	*testing.T
	lake *lake.Lake
	key  []string
}

func newWorld(t *testing.T, columns string, op write.Create) *world {
	if columns != "" {
		op.Schema = must(schema.Parse(columns))
	}
	return &world{t, writetest.New(t, op).Lake, op.Key}
}

func (w *world) branch(name string) {
	must(branch.Create{Name: name}.Run(w.Context(), w.lake))
}

func (w *world) do(on string, ops ...writetest.Operation) (result write.Result) {
	for _, op := range ops {
		result = must(op.Run(w.Context(), must(w.lake.On(on).Table(w.Context(), "t")), write.Options{}))
	}
	return result
}

// upsert takes lines of JSON, in which "op":"D" marks a delete.
func upsert(lines ...string) write.Upsert {
	op := write.Upsert{Inputs: writetest.JSON(strings.Join(lines, "\n"))}
	if slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, `"op":`) }) {
		op.OpColumn = "op"
	}
	return op
}

func (w *world) keyOf(r row) string {
	var values []string
	for _, column := range w.key {
		values = append(values, r[column])
	}
	return strings.Join(values, ",")
}

// rows returns a branch's newest rows by their keys.
func (w *world) rows(on string) map[string]row {
	rows := map[string]row{}
	for _, line := range writetest.Rows(w, read.NewTree(w.lake.On(on), nil), "t/latest") {
		r := parseRow(line)
		if rows[w.keyOf(r)] != nil {
			w.Fatalf("%s has two rows with the key %s", on, w.keyOf(r))
		}
		rows[w.keyOf(r)] = r
	}
	return rows
}

func (w *world) expect(on string, want map[string]row) {
	w.Helper()
	got := w.rows(on)
	for _, key := range keysOf(got, want) {
		if !maps.Equal(got[key], want[key]) {
			w.Errorf("%s has %v for the key %s; want %v", on, got[key], key, want[key])
		}
	}
}

func keysOf[V any](all ...map[string]V) (keys []string) {
	for _, m := range all {
		keys = slices.AppendSeq(keys, maps.Keys(m))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (w *world) head(on string) (entry meta.Table, commit meta.Commit) {
	must(0, must(w.lake.On(on).Table(w.Context(), "t")).View(w.Context(), func(tx *meta.Tx, found meta.Table) (err error) {
		entry = found
		commit, err = tx.Commit(entry, entry.Head)
		return err
	}))
	return entry, commit
}

// merge merges two branches. It expects a conflict to change nothing, and otherwise the changes of the new version to be the
// net effect on the target.
func (w *world) merge(from, into string, prefer threeway.Preference) []threeway.Conflict {
	w.Helper()
	before := w.rows(into)
	_, old := w.head(into)
	conflicts := w.tryMerge(from, into, prefer)
	_, now := w.head(into)
	if now.Version == old.Version {
		return conflicts
	} else if len(conflicts) > 0 || now.Version > old.Version+1 {
		w.Fatalf("a merge with %d conflicts led from v%d to v%d", len(conflicts), old.Version, now.Version)
	}
	want, got, after := map[string]row{}, map[string]row{}, w.rows(into)
	for _, key := range keysOf(before, after) {
		switch was, is := before[key], after[key]; {
		case was == nil:
			want[key+manifest.Insert] = is
		case is == nil:
			want[key+manifest.Delete] = was
		case !maps.Equal(was, is):
			want[key+manifest.Preimage], want[key+manifest.Postimage] = was, is
		}
	}
	lines := writetest.Rows(w, read.NewTree(w.lake.On(into), nil), fmt.Sprintf("t/changes/%d..%d", old.Version, now.Version))
	for _, line := range lines {
		r := parseRow(line)
		got[w.keyOf(r)+strings.Trim(r[view.ChangeColumn], `"`)] = r
		maps.DeleteFunc(r, func(name, _ string) bool { return name[0] == '_' })
	}
	if counted := now.Inserted + 2*now.Updated + now.Deleted; !reflect.DeepEqual(got, want) || len(lines) != len(want) || counted != int64(len(want)) {
		w.Errorf("v%d counts %d changed rows, and has the changes\n%v\nwant\n%v", now.Version, counted, got, want)
	}
	return nil
}

func (w *world) check() {
	w.Helper()
	if result := must(check.Run(w.Context(), read.NewTree(w.lake, nil), check.Options{})); len(result.Faults) > 0 {
		w.Error(result.Faults)
	}
}

// index returns the newest entries of a branch's key index, whose key must be one integer that is not negative.
func (w *world) index(on string) map[string]keyindex.Entry {
	entry, commit := w.head(on)
	var runs []manifest.IndexRun
	for _, run := range must(meta.Query(w.Context(), w.lake, func(tx *meta.Tx) ([]meta.StackedRun, error) { return tx.Runs(entry, commit) })) {
		runs = append(runs, run.IndexRun)
	}
	entries := map[string]keyindex.Entry{}
	must(0, keyindex.Each(w.Context(), w.lake.Store, runs, func(key []byte, e keyindex.Entry) error {
		id, _ := scalar.CutCountKey(key)
		e.Order = slices.Clone(e.Order)
		entries[fmt.Sprint(id)] = e
		return nil
	}))
	return entries
}

// tryMerge merges two branches, and returns the conflicts that prevent it.
func (w *world) tryMerge(from, into string, prefer threeway.Preference) (conflicts []threeway.Conflict) {
	op := merge.Merge{Source: from, Prefer: prefer, Conflict: func(c threeway.Conflict) error {
		conflicts = append(conflicts, c)
		return nil
	}}
	if _, err := op.Run(w.Context(), w.lake.On(into), write.Options{}); errors.Is(err, lake.ErrConflict) != (conflicts != nil) || conflicts == nil && err != nil {
		w.Fatalf("the merge has %d conflicts, and ends with %v", len(conflicts), err)
	}
	return conflicts
}
