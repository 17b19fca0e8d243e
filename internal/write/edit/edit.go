// Package edit turns what a statement says of rows, which it knows by their places, into a revision.
//
// An evaluator gives only the values that it assigns. The other cells of an updated row
// come from the stored one, so they stay exact whatever types the evaluator has. A row that
// is updated to what it was is left alone. Memory does not follow the table or the
// change, except for a few bits for each row of the files that are touched.
package edit

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/schema"
)

// Predicate tells the rows that an overwrite replaces.
type Predicate struct {
	Text     string
	Literals []string // the values that Text spells out
	IsLookup bool     // any one of those selects a row
	// Select gives the places of the rows for which it is true, or of all the others.
	Select func(ctx context.Context, rows view.Relation, others bool, visit func([]view.RowID) error) error
}

// Sink copies in new rows, which have the table's columns.
type Sink interface{ Add(*batch.Batch) error }

// Edits collects what a statement does. It is for one goroutine, and ends with Close.
type Edits struct {
	Rows view.Relation
	// RoleColumns are the key, precombine and partition columns.
	RoleColumns []int

	added                     Sink
	matched, deleted, updated places
	assignments               []*Assignment
	values                    *spill.Sorter // an updated row's place → the number of its assignment, and the cells
	picker                    batch.Picker
	key, record               []byte
}

// New starts on the newest rows of a table. Inserted rows go to added at once.
func New(rows view.Relation, anchors []int, added Sink, sorter *spill.Sorter) *Edits {
	return &Edits{Rows: rows, RoleColumns: anchors, added: added, values: sorter, matched: places{}, deleted: places{}, updated: places{}}
}

// Close frees the updates.
func (e *Edits) Close() { e.values.Close() }

// places holds positions by part.
type places map[int]*roaring.Bitmap

// add reports whether the place is new.
func (p places) add(place view.RowID) bool {
	positions := p[place.File()]
	if positions == nil {
		positions = roaring.New()
		p[place.File()] = positions
	}
	return positions.CheckedAdd(place.Position())
}

// Match notes that a source row matches a row, and fails if another has.
func (e *Edits) Match(ctx context.Context, place view.RowID) error {
	if e.matched.add(place) {
		return nil
	}
	row, err := Describe(ctx, e.Rows, place)
	if err != nil {
		return err
	}
	return fmt.Errorf("more than one source row matches the row %s; keep one for each, as with QUALIFY or DISTINCT ON, or match on more columns", row)
}

// Describe returns the start of a row, for a message.
func Describe(ctx context.Context, rows view.Relation, place view.RowID) (string, error) {
	const shownRunes = 200
	b, err := rows.Row(ctx, place)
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

// Delete removes rows, which may repeat.
func (e *Edits) Delete(rows []view.RowID) {
	for _, place := range rows {
		e.deleted.add(place)
	}
}

// Assignment is the columns that some updates set.
type Assignment struct {
	Layout *batch.Layout // of just those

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

// Update gives rows the values of a batch. No row may be updated twice, or deleted too.
func (e *Edits) Update(rows []view.RowID, a *Assignment, values *batch.Batch) error {
	e.picker.Index(values)
	for i, place := range rows {
		e.updated.add(place)
		e.key = binary.BigEndian.AppendUint64(e.key[:0], uint64(place))
		e.record = e.picker.AppendRow(binary.AppendUvarint(e.record[:0], uint64(a.number)), a.Layout.Columns, i)
		if err := e.values.Add(e.key, e.record); err != nil {
			return err
		}
	}
	return nil
}
