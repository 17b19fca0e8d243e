// Package edit records what a write does to a table's rows, and writes the files that express it.
//
// Every write is new files plus positions to delete. A Revision collects both, and turns them into manifest entries,
// deletion vectors and changes. Copy-on-write does the same, and then writes the touched files again. Rows keep their
// positions through that, so the key index stays valid. A write that only adds and removes whole files does no I/O here.
//
// Edits adds the changes of a statement to a Revision. The statement gives only the values that it assigns. The other cells
// of an updated row come from the stored row, so they stay exact even in types that the SQL engine lacks. An update that
// changes no value is no change. Memory grows only by a few bits for each row of the touched files.
package edit

import (
	"context"
	"encoding/binary"
	"fmt"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// Predicate selects the rows that an overwrite replaces or a purge erases.
type Predicate struct {
	Text     string
	Literals []string // the literal values in Text
	IsLookup bool     // a row that has any one of the literals is selected
	// Select visits the ids of the rows for which the predicate is true, or with others, of all the remaining rows.
	Select func(ctx context.Context, rows view.Relation, others bool, visit func([]view.RowID) error) error
}

// Sink takes new rows, which have the table's columns. It copies what it keeps.
type Sink interface{ Add(*batch.Batch) error }

// Edits collects what a statement does. It is for one goroutine, and ends with Close.
type Edits struct {
	Rows view.Relation
	// RoleColumns are the key, precombine and partition columns.
	RoleColumns []int
	// AllowReplacing lets each inserted row take the place of the stored row with its key. It is nil unless the table has a key.
	AllowReplacing func()
	// InsertFiles inserts the rows of files that have the table's columns, as an append does.
	InsertFiles func(*input.Reader) error

	added                     Sink
	matched, deleted, updated view.RowSet
	assignments               []*Assignment
	values                    *spill.Sorter // from an updated row's id to the number of its assignment and its new cells
	picker                    batch.Picker
	key, record               []byte
}

// New starts a statement on the newest rows of a table. Inserted rows go to added at once.
func New(rows view.Relation, roleColumns []int, added Sink, sorter *spill.Sorter) *Edits {
	return &Edits{Rows: rows, RoleColumns: roleColumns, added: added, values: sorter, matched: view.RowSet{}, deleted: view.RowSet{}, updated: view.RowSet{}}
}

// Close frees the updates.
func (e *Edits) Close() { e.values.Close() }

// Match notes that a source row of a MERGE matches a row, and fails if another source row has matched it already.
func (e *Edits) Match(ctx context.Context, id view.RowID) error {
	if e.matched.Add(id) {
		return nil
	}
	row, err := Describe(ctx, e.Rows, id)
	if err != nil {
		return err
	}
	return fmt.Errorf("more than one source row matches the row %s; keep one for each, as with QUALIFY or DISTINCT ON, or match on more columns", row)
}

// Describe returns the start of a row as JSON, for a message.
func Describe(ctx context.Context, rows view.Relation, id view.RowID) (string, error) {
	const shownRunes = 200
	b, err := rows.Row(ctx, id)
	if err != nil {
		return "", err
	}
	whole := textio.NewJSONRows(rows.Projection.Layout, b).Next(nil)
	text := fmt.Sprintf("%.*s", shownRunes, whole)
	if len(text) < len(whole) {
		text += "..."
	}
	return text, nil
}

// Insert adds rows that have the table's columns.
func (e *Edits) Insert(rows *batch.Batch) error { return e.added.Add(rows) }

// Delete removes rows. A row may be given more than once.
func (e *Edits) Delete(rows []view.RowID) {
	for _, id := range rows {
		e.deleted.Add(id)
	}
}

// Assignment is the columns that some updates set.
type Assignment struct {
	Layout *batch.Layout // of just the assigned columns

	number  int
	columns []batch.Node // in the table's layout
}

// Assign prepares to set some columns, which are given in ascending order.
func (e *Edits) Assign(columns []int) *Assignment {
	table := e.Rows.Projection.Layout
	a, set := &Assignment{number: len(e.assignments)}, schema.Schema{}
	for _, column := range columns {
		a.columns, set.Fields = append(a.columns, table.Columns[column]), append(set.Fields, table.Schema.Fields[column])
	}
	a.Layout, e.assignments = batch.NewLayout(set), append(e.assignments, a)
	return a
}

// Update sets the assigned columns of some rows to the values of a batch. No row may be updated twice, or also be deleted.
func (e *Edits) Update(rows []view.RowID, a *Assignment, values *batch.Batch) error {
	e.picker.Index(values)
	for i, id := range rows {
		e.updated.Add(id)
		e.key = binary.BigEndian.AppendUint64(e.key[:0], uint64(id))
		e.record = e.picker.AppendRow(binary.AppendUvarint(e.record[:0], uint64(a.number)), a.Layout.Columns, i)
		if err := e.values.Add(e.key, e.record); err != nil {
			return err
		}
	}
	return nil
}
