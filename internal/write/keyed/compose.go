package keyed

import (
	"bytes"
	"errors"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/write/edit"
)

// composer assembles the deferred rows from their parts.
type composer struct {
	table    *batch.Layout
	revision *edit.Revision
	rest     *Writer

	place []byte // of the current row
	parts [patchPart + 1][]byte
	row   []byte

	out      *batch.Batch
	outBytes int
}

func (c *composer) take(key, part []byte) (err error) {
	place, kind := key[:len(key)-1], key[len(key)-1]
	if !bytes.Equal(place, c.place) {
		err = c.finish()
		c.place = append(c.place[:0], place...)
		for i := range c.parts {
			c.parts[i] = c.parts[i][:0]
		}
	}
	c.parts[kind] = append(c.parts[kind], part...)
	return err
}

// finish passes the current row on to the second write, unless it equals the stored row.
func (c *composer) finish() error {
	const batchRows, batchBytes = 8192, 2 << 20
	row := c.parts[stagedPart]
	switch {
	case c.place == nil:
		return nil
	case len(c.parts[patchPart]) > 0:
		if err := c.patch(); err != nil {
			return err
		}
		row = c.row
	}
	if bytes.Equal(row, c.parts[storedPart]) {
		stored := parsePlace(c.place)
		c.revision.Keep(stored.seq, uint32(stored.row))
		return nil
	}
	c.out.AddRow(row, c.table.Columns)
	if c.outBytes += len(row); c.out.Rows < batchRows && c.outBytes < batchBytes {
		return nil
	}
	defer c.out.Reset()
	c.outBytes = 0
	return c.rest.Add(c.out)
}

var errAbsentOnInsert = errors.New(`the row is new and lacks this column, which is "not null"; add it`)

// patch builds the current row from the patch's cells and the cells of the patch's base.
func (c *composer) patch() error {
	b, under := base(c.parts[patchPart][0]), c.parts[storedPart]
	if b == stagedRow {
		under = c.parts[stagedPart]
	}
	ordinal, cells := batch.CutNumber(c.parts[patchPart][1:])
	c.row = c.row[:0]
	for i := range c.table.Columns {
		var cell, old []byte
		n := &c.table.Columns[i]
		if cell, cells = batch.CutSized(cells); b != nullRow {
			old, under = c.out.CutCell(under, n)
		}
		switch {
		case len(cell) > 0:
			c.row = append(c.row, cell...)
		case b != nullRow:
			c.row = append(c.row, old...)
		case n.Field.Required:
			return &RowError{ordinal, n.Field.Name, errAbsentOnInsert}
		default:
			c.row = c.table.AppendNullCell(c.row, n)
		}
	}
	return nil
}
