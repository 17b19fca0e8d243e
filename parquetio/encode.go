package parquetio

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
)

// Encode encodes a column of whole rows as snappy-compressed version 1 pages, with a dictionary where that pays. parquet-go's
// writer is not used, because it gives wrong bounds for NaN and sorts the fields of a group.
func Encode(leaf *batch.Leaf, c *batch.Column) (*Chunk, error) {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	chunk, err := e.encode(leaf, c)
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", leaf.Name(), err)
	}
	return chunk, nil
}

// EncodeBatch encodes every leaf of a batch.
func EncodeBatch(layout *batch.Layout, b *batch.Batch) (chunks []*Chunk, err error) {
	chunks = make([]*Chunk, len(b.Columns))
	for i := 0; i < len(chunks) && err == nil; i++ {
		chunks[i], err = Encode(&layout.Leaves[i], &b.Columns[i])
	}
	return chunks, err
}

// EncodeConstant encodes a top-level scalar column that has one value in every row.
func EncodeConstant(leaf *batch.Leaf, value []byte, rows int64) (*Chunk, error) {
	if physicalKind(&leaf.Field.Type) == format.Boolean { // readers do not support a dictionary of bools
		column := leaf.NewColumn()
		column.Def, column.Data = bytes.Repeat([]byte{leaf.MaxDef}, int(rows)), bytes.Repeat(value, int(rows))
		return Encode(leaf, &column)
	}
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	meta, stats, values := e.start(leaf, format.Snappy), newStatistics(&leaf.Field.Type), leaf.NewColumn()
	values.AppendValue(value)
	stats.addValue(value)
	if err := e.writeDictionary(&values); err != nil {
		return nil, err
	}
	dictionaryBytes := len(e.out)
	const bitWidth, index = 1, 0
	e.page = appendRun(append(appendSameLevels(e.page[:0], leaf.MaxDef, leaf.MaxDef, rows), bitWidth), index, rows)
	err := e.writePage(nil, dataHeader(format.RLEDictionary, int(rows), 0))
	stats.entries, meta.Encoding = rows, append(meta.Encoding, format.RLEDictionary)
	return e.chunk(e.out[:dictionaryBytes], e.out[dictionaryBytes:], meta, stats), err
}

// EncodeNulls encodes a leaf of a top-level column that is null in every row.
func EncodeNulls(leaf *batch.Leaf, rows int64) (*Chunk, error) {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	meta, stats := e.start(leaf, format.Snappy), newStatistics(&leaf.Field.Type)
	e.page = appendSameLevels(appendSameLevels(e.page[:0], 0, leaf.MaxRep, rows), 0, leaf.MaxDef, rows)
	err := e.writePage(nil, dataHeader(format.Plain, int(rows), int(rows)))
	stats.entries, stats.nulls = rows, rows
	return e.chunk(nil, e.out, meta, stats), err
}

func appendRun(dst []byte, value byte, length int64) []byte {
	return append(binary.AppendUvarint(dst, uint64(length)<<1), value)
}

// appendSameLevels appends one level for all rows, as a single run. It appends nothing if the leaf's maximum level is 0.
func appendSameLevels(dst []byte, level, limit uint8, rows int64) []byte {
	if limit == 0 {
		return dst
	}
	run := appendRun(nil, level, rows)
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(run))), run...)
}

func (e *encoder) encode(leaf *batch.Leaf, c *batch.Column) (_ *Chunk, err error) {
	meta := e.start(leaf, format.Snappy)
	stats := newStatistics(&leaf.Field.Type)
	stats.addLevels(c)

	var indexes []int32
	if meta.Type != format.Boolean && e.dictionary.build(c) {
		indexes = e.dictionary.indexes
		meta.Encoding = append(meta.Encoding, format.RLEDictionary)
		stats.addValues(&e.dictionary.values)
		if err := e.writeDictionary(&e.dictionary.values); err != nil {
			return nil, err
		}
	} else {
		stats.addValues(c)
	}
	dictionaryBytes := len(e.out)

	for page := range c.Pieces(pageRows, pageBytes) {
		switch {
		case dictionaryBytes > 0:
			err, indexes = e.writeIndexes(leaf, page, indexes[:page.Values()], e.dictionary.values.Values()), indexes[page.Values():]
		case page.Width > 0:
			err = e.writePlain(leaf, page, page.Data)
		default:
			e.plain = appendPlain(e.plain[:0], page)
			err = e.writePlain(leaf, page, e.plain)
		}
		if err != nil {
			return nil, err
		}
	}
	return e.chunk(e.out[:dictionaryBytes], e.out[dictionaryBytes:], meta, stats), nil
}
