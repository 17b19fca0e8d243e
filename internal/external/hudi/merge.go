package hudi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/parquetio"
)

// The bounds of a row group of a merged file.
const groupRows, groupBytes = 128 << 10, 16 << 20

// merge writes a Parquet file of the slice's winning log records, in key order. It returns the file's size, and the positions of the base
// file's rows that log records or deletes supersede. It sorts on disk beyond the sorter's memory.
func (m *mergedSlice) merge(ctx context.Context, w io.Writer) (size int64, superseded *roaring.Bitmap, _ error) {
	scratchDir, err := m.Cache.Files.Load().Dir()
	if err != nil {
		return 0, nil, err
	}
	last := m.blocks[len(m.blocks)-1].file
	c, err := m.newCollector(scratchDir)
	if err != nil {
		return 0, nil, m.fileError(last, err)
	}
	defer c.sorter.Close()
	if err := c.collect(ctx); err != nil {
		return 0, nil, err
	}
	rd := reducer{
		mergeRules: &m.mergeRules, layout: c.output, file: parquetio.NewWriter(w), superseded: roaring.New(),
		hasPositions: slices.ContainsFunc(m.blocks, func(b block) bool { return b.hasPositions }),
	}
	rd.rows = batch.Assembler{Batch: c.output.NewBatch(), Columns: c.output.Columns, MaxRows: groupRows, MaxBytes: groupBytes, Emit: rd.writeGroup}
	err = c.sorter.Each(func(key, value []byte) error { return cmp.Or(rd.take(key, value), ctx.Err()) })
	if errors.As(err, new(unsupported)) {
		return 0, nil, m.fileError(last, err)
	} else if err == nil {
		err = rd.close()
	}
	return rd.file.Size(), rd.superseded, err
}

// reducer takes the records of each key in order: the log records as they were written, and then the base file's rows. As Hudi does, it
// reduces the log records to one, and only then compares that record with the base file's row.
type reducer struct {
	*mergeRules
	layout       *batch.Layout
	file         *parquetio.Writer
	superseded   *roaring.Bitmap
	hasPositions bool

	key             []byte
	logged, spare   record
	hasLog, hasBase bool
	isBeaten        bool // the base file's row has beaten the log record

	rows  batch.Assembler
	cells []byte
}

func (rd *reducer) take(sortKey, value []byte) error {
	key, serial := sortKey[:len(sortKey)-8], sortKey[len(sortKey)-8:]
	if !bytes.Equal(key, rd.key) {
		if err := rd.endKey(); err != nil {
			return err
		}
		rd.key, rd.hasLog, rd.hasBase, rd.isBeaten = append(rd.key[:0], key...), false, false, false
	}
	r := recordOf(value)
	if r.is(isOfBase) {
		return rd.takeBase(&r, binary.BigEndian.Uint32(serial[4:]))
	} else if !rd.hasLog {
		rd.logged.set(&r)
		rd.hasLog = true
		return nil
	}
	wins, err := rd.wins(&r, &rd.logged)
	if wins {
		rd.logged, rd.spare = rd.spare, rd.logged
		rd.logged.set(&r)
		r = rd.spare
	}
	rd.logged.fillFrom(&r)
	return err
}

func (rd *reducer) takeBase(r *record, position uint32) error {
	if rd.hasLog && rd.hasBase && rd.hasPositions {
		return unsupported("updates by position of a key that a base file has twice")
	} else if !rd.hasLog || rd.hasBase { // if a base file has a key twice, Hudi updates only the first row
		return nil
	}
	wins, err := rd.wins(&rd.logged, r)
	if rd.hasBase, rd.isBeaten = true, !wins; wins {
		rd.superseded.Add(position)
		rd.logged.fillFrom(r)
	}
	return err
}

func (rd *reducer) endKey() error {
	if !rd.hasLog || rd.isBeaten || rd.logged.is(isDelete) {
		return nil
	}
	rd.cells = rd.cells[:0]
	for column, rest := 0, rd.logged.cells; len(rest) > 0; column++ {
		var cell []byte
		if cell, rest = batch.CutSized(rest); len(cell) == 0 {
			rd.cells = rd.layout.AppendNullCell(rd.cells, rd.layout.Node(column))
		}
		rd.cells = append(rd.cells, cell...)
	}
	return rd.rows.Add(rd.cells)
}

func (rd *reducer) writeGroup(rows *batch.Batch) error { return rd.file.WriteBatch(rd.layout, rows) }

func (rd *reducer) close() error {
	if err := rd.endKey(); err != nil {
		return err
	} else if err := rd.rows.Flush(); err != nil {
		return err
	}
	_, err := rd.file.Close(rd.layout.Schema)
	return err
}

type flags byte

const (
	isDelete     flags = 1 << iota
	isUnordered        // a delete with no ordering value: it beats every earlier record, and loses to any later one
	isPartial          // the record lacks some columns
	hasNullOrder       // an ordering field is null
	isOfBase
	beatsBase // a delete of the base file's row, whatever the ordering values
	yields    // a delete that any later log record beats
)

// record is one state of a key.
type record struct {
	flags
	ordering []byte // a sort key, which is empty if the table merges by commit time
	// cells has a length-prefixed cell for each column of the merged file. A column that the record lacks has an empty cell. A delete has
	// no cells, and a row of the base file has them only if a partial record may need them.
	cells []byte
}

func (r *record) is(f flags) bool { return r.flags&f != 0 }

func (r *record) appendTo(dst []byte) []byte {
	return append(batch.AppendSized(append(dst, byte(r.flags)), r.ordering), r.cells...)
}

// recordOf decodes what appendTo wrote, without copying.
func recordOf(data []byte) record {
	r := record{flags: flags(data[0])}
	r.ordering, r.cells = batch.CutSized(data[1:])
	return r
}

// set copies another record.
func (r *record) set(to *record) {
	r.flags, r.ordering, r.cells = to.flags, append(r.ordering[:0], to.ordering...), append(r.cells[:0], to.cells...)
}

// wins reports whether a record prevails over one that was written before it. A tie goes to the newer.
func (m *mergeRules) wins(r, older *record) (bool, error) {
	isOrdered := m.ordersLogs && !older.is(isUnordered|yields)
	if older.is(isOfBase) {
		isOrdered = m.ordersBase && !r.is(beatsBase)
	}
	if !isOrdered || r.is(isUnordered) || bytes.Compare(r.ordering, older.ordering) >= 0 {
		return true, nil
	}
	for newer, old := r.ordering, older.ordering; r.is(hasNullOrder) && len(newer) > 0; {
		var a, b []byte
		a, newer = scalar.CutKey(newer)
		if b, old = scalar.CutKey(old); a[0] == scalar.KeyNull && b[0] != scalar.KeyNull {
			return false, unsupported("a null in the ordering field of an update") // Hudi's readers fail or disagree on it
		} else if !bytes.Equal(a, b) {
			break
		}
	}
	return false, nil
}

// fillFrom fills the missing columns of a partial record from the record that it has beaten.
func (r *record) fillFrom(beaten *record) {
	if !r.is(isPartial) || r.is(isDelete) || beaten.is(isDelete) {
		return
	}
	var filled []byte
	for own, others := r.cells, beaten.cells; len(own) > 0; {
		var cell, other []byte
		cell, own = batch.CutSized(own)
		if other, others = batch.CutSized(others); len(cell) == 0 {
			cell = other
		}
		filled = batch.AppendSized(filled, cell)
	}
	r.cells = filled
}
