package edit

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/view"
)

// The parts of an updated row, in the order in which they come.
const (
	storedPart = iota
	assignedPart
)

func appendKey(dst []byte, place view.Place, part byte) []byte {
	return append(binary.BigEndian.AppendUint64(dst, uint64(place)), part)
}

// Outcome is the positions of the rows that have left, by their part of the relation.
type Outcome struct{ Deleted, Changed map[int]*roaring.Bitmap }

// Settle completes the updated rows, and gives those that differ from the stored ones to changed.
func (e *Edits) Settle(ctx context.Context, changed Sink) (Outcome, error) {
	if err := e.fetchUpdated(ctx); err != nil {
		return Outcome{}, err
	}
	table := e.Rows.Shape.Layout
	c := composer{Edits: e, ctx: ctx, table: table, to: changed, out: table.NewBatch(), changed: places{}}
	for _, a := range e.assignments {
		c.assigned = append(c.assigned, a.Layout.NewBatch())
	}
	err := e.parts.Each(c.take)
	if e.Close(); err == nil {
		err = c.flush()
	}
	return Outcome{e.deleted, c.changed}, err
}

func (e *Edits) fetchUpdated(ctx context.Context) error {
	const mostAtOnce = 1 << 20
	for _, part := range slices.Sorted(maps.Keys(e.updated)) {
		positions := make([]uint32, min(mostAtOnce, e.updated[part].GetCardinality()))
		for rest := e.updated[part].ManyIterator(); ; {
			some := positions[:rest.NextMany(positions)]
			if len(some) == 0 {
				break
			}
			keyOf := func(dst []byte, i int) []byte { return appendKey(dst, view.PlaceOf(part, some[i]), storedPart) }
			if err := e.Rows.Shape.Fetch(ctx, fileOf(e.Rows, part), slices.Clone(some), keyOf, e.parts); err != nil {
				return err
			}
		}
	}
	return nil
}

// composer lays assigned cells over stored rows.
type composer struct {
	*Edits
	ctx      context.Context
	table    *batch.Layout
	assigned []*batch.Batch // an empty one for each assignment, which knows the sizes of its cells
	changed  places

	stored, row []byte
	to          Sink
	out         *batch.Batch
	outBytes    int
}

func (c *composer) take(key, part []byte) error {
	const batchRows, batchBytes = 8192, 2 << 20
	if key[len(key)-1] == storedPart {
		c.stored = append(c.stored[:0], part...)
		return nil
	}
	if c.compose(part); bytes.Equal(c.row, c.stored) {
		return nil
	}
	c.changed.add(view.Place(binary.BigEndian.Uint64(key)))
	c.out.AddRow(c.row, c.table.Columns)
	if c.outBytes += len(c.row); c.out.Rows < batchRows && c.outBytes < batchBytes {
		return nil
	}
	return c.flush()
}

func (c *composer) compose(assigned []byte) {
	number, assigned := batch.CutNumber(assigned)
	a, stored, next := c.assignments[number], c.stored, 0
	c.row = c.row[:0]
	for i := range c.table.Columns {
		var cell []byte
		if cell, stored = c.out.CutCell(stored, &c.table.Columns[i]); a.isSet[i] {
			cell, assigned = c.assigned[number].CutCell(assigned, &a.Layout.Columns[next])
			next++
		}
		c.row = append(c.row, cell...)
	}
}

func (c *composer) flush() error {
	if err := c.ctx.Err(); err != nil || c.out.Rows == 0 {
		return err
	}
	defer c.out.Reset()
	c.outBytes = 0
	return c.to.Add(c.out)
}
