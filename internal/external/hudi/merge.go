package hudi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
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
	j := reducer{
		mergeRules: &m.mergeRules, layout: c.output, file: parquetio.NewWriter(w), rows: c.output.NewBatch(), superseded: roaring.New(),
		hasPositions: slices.ContainsFunc(m.blocks, func(b block) bool { return b.hasPositions }),
	}
	err = c.sorter.Each(func(key, value []byte) error { return cmp.Or(j.take(key, value), ctx.Err()) })
	if _, isFeature := err.(unsupported); isFeature { //nolint:errorlint // nothing wraps it
		return 0, nil, m.fileError(last, err)
	} else if err == nil {
		err = j.close()
	}
	return j.file.Size(), j.superseded, err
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

	rows  *batch.Batch
	bytes int
	cells []byte
}

func (j *reducer) take(sortKey, value []byte) error {
	key, serial := sortKey[:len(sortKey)-8], sortKey[len(sortKey)-8:]
	if !bytes.Equal(key, j.key) {
		if err := j.endKey(); err != nil {
			return err
		}
		j.key, j.hasLog, j.hasBase, j.isBeaten = append(j.key[:0], key...), false, false, false
	}
	r := recordOf(value)
	if r.is(isOfBase) {
		return j.takeBase(&r, binary.BigEndian.Uint32(serial[4:]))
	} else if !j.hasLog {
		j.logged.set(&r)
		j.hasLog = true
		return nil
	}
	wins, err := j.wins(&r, &j.logged)
	if wins {
		j.logged, j.spare = j.spare, j.logged
		j.logged.set(&r)
		r = j.spare
	}
	j.logged.fillFrom(&r)
	return err
}

func (j *reducer) takeBase(r *record, position uint32) error {
	if j.hasLog && j.hasBase && j.hasPositions {
		return unsupported("updates by position of a key that a base file has twice")
	} else if !j.hasLog || j.hasBase { // if a base file has a key twice, Hudi updates only the first row
		return nil
	}
	wins, err := j.wins(&j.logged, r)
	if j.hasBase, j.isBeaten = true, !wins; wins {
		j.superseded.Add(position)
		j.logged.fillFrom(r)
	}
	return err
}

func (j *reducer) endKey() error {
	if !j.hasLog || j.isBeaten || j.logged.is(isDelete) {
		return nil
	}
	j.cells = j.cells[:0]
	for column, rest := 0, j.logged.cells; len(rest) > 0; column++ {
		var cell []byte
		if cell, rest = batch.CutSized(rest); len(cell) == 0 {
			j.cells = j.layout.AppendNullCell(j.cells, j.layout.Node(column))
		}
		j.cells = append(j.cells, cell...)
	}
	j.rows.AddRow(j.cells, j.layout.Columns)
	if j.bytes += len(j.cells); j.rows.Rows < groupRows && j.bytes < groupBytes {
		return nil
	}
	return j.flush()
}

func (j *reducer) flush() error {
	if j.rows.Rows == 0 {
		return nil
	}
	chunks, err := parquetio.EncodeBatch(j.layout, j.rows)
	if err == nil {
		err = j.file.WriteRowGroup(int64(j.rows.Rows), chunks)
		parquetio.Recycle(chunks)
	}
	j.rows.Reset()
	j.bytes = 0
	return err
}

func (j *reducer) close() error {
	if err := j.endKey(); err != nil {
		return err
	} else if err := j.flush(); err != nil {
		return err
	}
	_, err := j.file.Close(j.layout.Schema)
	return err
}
