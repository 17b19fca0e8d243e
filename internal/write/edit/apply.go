package edit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

// Apply completes the updated rows, and stages the ones that differ from their stored rows. It notes the rows that leave in a
// revision. entries has the manifest entry of each file of e.Rows. A table without a key needs a tracker for its updates. In a
// table with a key, a changed row counts as deleted and inserted, since its key decides later whether it is updated.
func (e *Edits) Apply(ctx context.Context, r *Revision, entries []manifest.Entry, tracker *Tracker) error {
	defer e.Close()
	table := e.Rows.Projection.Layout
	c := composer{to: e.added, tracker: tracker, changed: view.RowSet{}, reader: e.Rows.Pick(ctx, e.updated), stored: table.NewBatch(), out: table.NewBatch()}
	defer c.reader.Close()
	if tracker != nil {
		c.predecessors = newPredecessors(ctx, r, entries, e.updated)
		defer c.predecessors.ahead.Close()
	}
	for _, a := range e.assignments {
		c.pending = append(c.pending, pending{Assignment: a, values: a.Layout.NewBatch()})
	}
	err := e.values.Each(c.take)
	if err == nil {
		err = c.flush()
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		if e.deleted[i] == nil && c.changed[i] == nil {
			continue
		}
		f, none := &StoredFile{Entry: entries[i]}, roaring.New()
		f.Deleted.Or(cmp.Or(e.deleted[i], none))
		if updated := cmp.Or(c.changed[i], none); tracker == nil {
			f.Deleted.Or(updated)
		} else {
			f.Replaced.Or(updated)
		}
		r.stored[f.File.Seq] = f
		err = r.loadRemoved(ctx, f)
	}
	return err
}

// composer merges assigned values into stored rows. Both arrive in the order of their ids.
type composer struct {
	to      Sink
	changed view.RowSet

	tracker      *Tracker // if set, it takes the rows in place of to
	predecessors *predecessors

	reader *view.PickedRows
	stored *batch.Batch
	picker batch.Picker // of stored
	next   int          // the next row of stored

	pending      []pending // by assignment
	pendingBytes int
	cells        []byte
	out          *batch.Batch
}

// pending is the rows of the stored batch that an assignment changes, and their new values.
type pending struct {
	*Assignment
	rows       []int32
	values     *batch.Batch
	successors []Successor // only with a tracker
}

func (c *composer) take(key, record []byte) error {
	const mostBytes = 2 << 20
	if c.next == c.stored.Rows {
		if err := c.advance(); err != nil {
			return err
		}
	}
	number, assigned := batch.CutNumber(record)
	p, row := &c.pending[number], c.next
	c.next++
	if c.cells = c.picker.AppendRow(c.cells[:0], p.columns, row); bytes.Equal(c.cells, assigned) {
		return nil
	}
	id := view.RowID(binary.BigEndian.Uint64(key))
	if c.changed.Add(id); c.tracker != nil {
		successor, err := c.predecessors.successorOf(id)
		if err != nil {
			return err
		}
		p.successors = append(p.successors, successor)
	}
	p.rows = append(p.rows, int32(row))
	p.values.AddRow(assigned, p.Layout.Columns)
	if c.pendingBytes += len(assigned); c.pendingBytes < mostBytes {
		return nil
	}
	return c.flush()
}

func (c *composer) advance() error {
	if err := c.flush(); err != nil {
		return err
	}
	stored, err := c.reader.Next()
	if err != nil {
		return err
	}
	c.stored, c.next = stored, 0
	c.picker.Index(stored)
	return nil
}

func (c *composer) flush() error {
	c.pendingBytes = 0
	for i := range c.pending {
		p := &c.pending[i]
		if len(p.rows) == 0 {
			continue
		}
		kept := c.stored
		if len(p.rows) < kept.Rows {
			c.out.Reset()
			c.picker.Pick(c.out, p.rows)
			kept = c.out
		}
		rows := batch.Batch{Rows: kept.Rows, Columns: slices.Clone(kept.Columns)}
		for j, column := range p.columns {
			copy(rows.Columns[column.First:column.End], p.values.Columns[p.Layout.Columns[j].First:])
		}
		if err := c.stage(&rows, p.successors); err != nil {
			return err
		}
		p.rows, p.successors = p.rows[:0], p.successors[:0]
		p.values.Reset()
	}
	return nil
}

func (c *composer) stage(rows *batch.Batch, successors []Successor) error {
	if c.tracker != nil {
		return c.tracker.Add(rows, successors)
	}
	return c.to.Add(rows)
}
