// Package writetest has what the tests of writes, of maintenance and of the public API share: small tables, their
// rows as JSON, and stores that let a test act in the middle of a write.
package writetest

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/parquetio"
)

// Table is the table "t" of a lake of its own. Its methods fail the test on any error.
type Table struct {
	*lake.Table
	Tree *read.Tree
	t    testing.TB
}

// Operation is a write to a table that exists.
type Operation interface {
	Run(context.Context, *lake.Table, write.Options) (write.Result, error)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// New creates a table in a new lake.
func New(t testing.TB, op write.Create) *Table {
	l := must(lake.OpenOrNew(filepath.Join(t.TempDir(), "lake")))
	must(op.Run(t.Context(), l, "t", write.Options{}))
	return Open(t, l.Dir)
}

// Keyed creates a table with the key id, and the rows of CSV(0, rows, 1, 0).
func Keyed(t testing.TB, rows int) *Table {
	return New(t, write.Create{Inputs: CSV(0, rows, 1, 0), Key: []string{"id"}})
}

// Open opens the lake in a folder as another process would.
func Open(t testing.TB, dir string) *Table {
	l := must(lake.Open(dir))
	return &Table{must(l.Table(t.Context(), "t")), read.NewTree(l, nil), t}
}

// Do runs an operation with default options.
func (t *Table) Do(op Operation) write.Result {
	return must(op.Run(t.t.Context(), t.Table, write.Options{}))
}

// Alteration parses steps such as "add email string".
func Alteration(steps ...string) (op write.Alter) {
	for _, step := range steps {
		kind, text, _ := strings.Cut(step, " ")
		op.Alterations = append(op.Alterations, must(write.ParseAlteration(write.AlterKind(kind), text)))
	}
	return op
}

// Alter commits steps such as "add email string".
func (t *Table) Alter(steps ...string) { t.Do(Alteration(steps...)) }

// Expect fails the test unless a folder has exactly some rows, in any order.
func (t *Table) Expect(folder string, want ...string) {
	t.t.Helper()
	if got := slices.Sorted(slices.Values(ReadFolder(t.t, t.Tree, folder))); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.t.Errorf("%s has %.2000s; want %.2000s", folder, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// JSON makes an input of each line, so that rows arrive in many batches.
func JSON(lines ...string) (inputs []input.Input) {
	for _, line := range lines {
		inputs = append(inputs, input.Input{Path: "rows.jsonl", Reader: strings.NewReader(line)})
	}
	return inputs
}

// CSV returns the rows (id, v) for every step-th id from first up to end.
func CSV(first, end, step, v int) []input.Input {
	text := []byte("id,v\n")
	for id := first; id < end; id += step {
		text = fmt.Appendf(text, "%d,%d\n", id, v)
	}
	return []input.Input{{Path: "rows.csv", Reader: bytes.NewReader(text)}}
}

// Lines returns the rows of CSV(first, end, 1, v) as JSON.
func Lines(first, end, v int) (rows []string) {
	for id := first; id < end; id++ {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"v":%d}`, id, v))
	}
	return rows
}

// Rows returns the rows of a path as JSON.
func Rows(t testing.TB, tree *read.Tree, path string) (lines []string) {
	t.Helper()
	for row, err := range must(tree.Rows(t.Context(), path)).JSON(t.Context()) {
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		lines = append(lines, string(row))
	}
	return lines
}

// ReadFolder decodes the bytes that a mount would serve. It expects export and show to give the same rows.
func ReadFolder(t testing.TB, tree *read.Tree, folder string) (lines []string) {
	t.Helper()
	files := tree.FS(t.Context())
	for _, entry := range must(fs.ReadDir(files, folder)) {
		name := path.Join(folder, entry.Name())
		served, info := must(fs.ReadFile(files, name)), must(entry.Info())
		var exported bytes.Buffer
		if err := info.Sys().(read.Details).Content.Copy(t.Context(), &exported); err != nil || info.Size() != int64(len(served)) {
			t.Fatalf("%s has size %d, and serves %d bytes: %v", name, info.Size(), len(served), err)
		}
		rows, columns := Decode(served)
		if exportedRows, exportedColumns := Decode(exported.Bytes()); !slices.Equal(rows, exportedRows) || columns != exportedColumns {
			t.Fatalf("%s serves (%s) %s, and exports (%s) %s", name, columns, rows, exportedColumns, exportedRows)
		}
		lines = append(lines, rows...)
	}
	if shown := Rows(t, tree, folder); !slices.Equal(lines, shown) {
		t.Fatalf("the files of %s hold\n%s\nbut its rows are\n%s", folder, lines, shown)
	}
	return lines
}

// Where stands in for SQL. It gives test each row as JSON.
func Where(test func(row string) bool) edit.Predicate {
	return edit.Predicate{Text: "a test", Select: func(ctx context.Context, rows view.Relation, others bool, visit func([]view.RowID) error) error {
		return rows.ScanAll(ctx).EachWithIDs(func(b *batch.Batch, ids []view.RowID) error {
			texts := textio.NewJSONRows(rows.Projection.Layout, b)
			var chosen []view.RowID
			for _, id := range ids {
				if test(string(texts.Next(nil))) != others {
					chosen = append(chosen, id)
				}
			}
			if chosen == nil {
				return nil
			}
			return visit(chosen)
		})
	}}
}

// DeleteWhere is a DELETE statement for the rows that pass a test.
func DeleteWhere(test func(row string) bool) write.Edit {
	return write.Edit{Operation: "delete", Predicate: "a test", Evaluate: func(ctx context.Context, e *edit.Edits) error {
		return Where(test).Select(ctx, e.Rows, false, func(ids []view.RowID) error {
			e.Delete(ids)
			return nil
		})
	}}
}

// UpdateWhere is an UPDATE statement that sets a column of some rows to a value, given as Parquet stores it.
func UpdateWhere(where edit.Predicate, column int, value []byte) write.Edit {
	return write.Edit{Operation: "update", Evaluate: func(ctx context.Context, e *edit.Edits) error {
		set := e.Assign([]int{column})
		return where.Select(ctx, e.Rows, false, func(ids []view.RowID) error {
			values := set.Layout.NewBatch()
			for range ids {
				values.Rows++
				values.Columns[0].AppendEntry(0, 1)
				values.Columns[0].AppendValue(value)
			}
			return e.Update(ids, set, values)
		})
	}}
}

// hookedStore calls a function before an object is created, and another before one is opened.
type hookedStore struct {
	storage.Store
	creates, opens func(name string)
}

func (s hookedStore) Create(ctx context.Context, name string, options storage.WriteOptions) (storage.Writer, error) {
	s.creates(name)
	return s.Store.Create(ctx, name, options)
}

func (s hookedStore) Open(ctx context.Context, name string) (storage.Object, error) {
	s.opens(name)
	return s.Store.Open(ctx, name)
}

// Watch calls opens with each object that the lake opens from now on.
func Watch(l *lake.Lake, opens func(name string)) {
	l.Store = hookedStore{l.Store, func(string) {}, opens}
}

// Overtake runs the next of some actions each time that a write starts an object, unless an action itself does.
func Overtake(l *lake.Lake, actions ...func()) {
	var acting atomic.Bool
	l.Inlining.CommitBytes = 0 // so that the store sees each object
	l.Store = hookedStore{l.Store, func(string) {
		if acting.CompareAndSwap(false, true) {
			if len(actions) > 0 {
				actions[0]()
				actions = actions[1:]
			}
			acting.Store(false)
		}
	}, func(string) {}}
}

// Decode returns the rows of a Parquet file as JSON, and its columns.
func Decode(data []byte) (lines []string, columns string) {
	file := must(parquetio.Open(bytes.NewReader(data), int64(len(data))))
	for i := range file.NumRowGroups() {
		must(0, file.RowGroup(i).Scan("", func(b *batch.Batch) error {
			rows := textio.NewJSONRows(batch.NewLayout(file.Schema()), b)
			for range b.Rows {
				lines = append(lines, string(rows.Next(nil)))
			}
			return nil
		}))
	}
	return lines, file.Schema().String()
}
