package edit

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/read/view"
)

// Outcome is the positions of the rows that have left, by their part of the relation.
type Outcome struct{ Deleted, Changed map[int]*roaring.Bitmap }

// Apply completes the updated rows, and gives those that differ from the stored ones to changed.
func (e *Edits) Apply(ctx context.Context, changed Sink) (Outcome, error) {
	defer e.Close()
	table := e.Rows.Projection.Layout
	c := composer{to: changed, changed: places{}, reader: e.Rows.Pick(ctx, e.updated), stored: table.NewBatch(), out: table.NewBatch()}
	defer c.reader.Close()
	for _, a := range e.assignments {
		c.pending = append(c.pending, pending{Assignment: a, values: a.Layout.NewBatch()})
	}
	err := e.values.Each(c.take)
	if err == nil {
		err = c.flush()
	}
	return Outcome{e.deleted, c.changed}, err
}

// composer lays assigned values over stored rows. Both come in the order of their places.
type composer struct {
	to      Sink
	changed places

	reader *view.PickedRows
	stored *batch.Batch
	picker batch.Picker // of stored
	next   int          // in stored

	pending      []pending // by assignment
	pendingBytes int
	cells        []byte
	out          *batch.Batch
}

// pending is the rows of the stored batch that an assignment changes, and their new values.
type pending struct {
	*Assignment
	rows   []int32
	values *batch.Batch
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
	c.changed.add(view.RowID(binary.BigEndian.Uint64(key)))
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
		if err := c.to.Add(&rows); err != nil {
			return err
		}
		p.rows = p.rows[:0]
		p.values.Reset()
	}
	return nil
}
