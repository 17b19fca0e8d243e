package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/base"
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

// EncodeBatch encodes every leaf of a batch. A batch of many rows may use idle cores.
func EncodeBatch(layout *batch.Layout, b *batch.Batch) ([]*Chunk, error) {
	const rowsPerHelper, mostHelpers = 4 << 10, 3
	chunks := make([]*Chunk, len(b.Columns))
	return chunks, base.Spread(len(chunks), min(b.Rows/rowsPerHelper, mostHelpers), func(leaf int) (err error) {
		chunks[leaf], err = Encode(&layout.Leaves[leaf], &b.Columns[leaf])
		return err
	})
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
	stats.addValues(&values, func(int) int64 { return 0 })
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

	var indexes []int32
	if meta.Type != format.Boolean && e.dictionary.build(c) {
		indexes = e.dictionary.indexes
		meta.Encoding = append(meta.Encoding, format.RLEDictionary)
		stats.addLevels(c)
		stats.addValues(&e.dictionary.values, func(index int) int64 { return int64(slices.Index(indexes, int32(index))) })
		if err := e.writeDictionary(&e.dictionary.values); err != nil {
			return nil, err
		}
	} else {
		stats.add(c)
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

const (
	pageRows  = 32 << 10
	pageBytes = 1 << 20
)

// encoder writes the version 1 pages of one chunk at a time.
type encoder struct {
	kind              format.Type
	codec             format.CompressionCodec
	storesLiterals    bool // snappy is known to save too little on this chunk
	out               []byte
	uncompressedBytes int64
	pages             int64
	counts            pageCounts

	// This memory is reused from page to page.
	dictionary                     dictionary
	indexes                        []int32
	plain, page, compressed, coded []byte
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func (e *encoder) start(leaf *batch.Leaf, codec format.CompressionCodec) format.ColumnMetaData {
	e.kind, e.codec, e.storesLiterals, e.uncompressedBytes, e.pages = physicalKind(&leaf.Field.Type), codec, false, 0, 0
	e.out, e.plain, e.indexes, e.counts = e.out[:0], e.plain[:0], e.indexes[:0], e.counts[:0]
	return format.ColumnMetaData{Type: e.kind, Codec: codec, Encoding: []format.Encoding{format.Plain}}
}

// chunk returns a Chunk of the dictionary page and the data pages, which together are e.out.
func (e *encoder) chunk(dictionary, pages []byte, meta format.ColumnMetaData, stats *statistics) *Chunk {
	data := base.GetBuffer(len(e.out))
	if len(dictionary) == 0 && 3*len(e.out) > 2*cap(e.out) { // the chunk fills the buffer, so a swap wastes little and saves a copy
		data, e.out = e.out, data
	} else {
		copy(data[copy(data, dictionary):], pages)
	}
	meta.TotalUncompressedSize, meta.EncodingStats, stats.shape.pages = e.uncompressedBytes, e.counts.footer(), e.pages
	return newChunk(data, int64(len(dictionary)), meta, stats)
}

// appendPlain appends values in the PLAIN encoding, except that a bool takes a byte.
func appendPlain(dst []byte, c *batch.Column) []byte {
	if c.Width > 0 {
		return append(dst, c.Data...)
	}
	for _, s := range c.Spans {
		dst = append(binary.LittleEndian.AppendUint32(dst, s.End-s.Start), c.Data[s.Start:s.End]...)
	}
	return dst
}

func packBools(dst, bools []byte) []byte {
	for i, value := range bools {
		if i%8 == 0 {
			dst = append(dst, 0)
		}
		dst[len(dst)-1] |= value << (i % 8)
	}
	return dst
}

func (e *encoder) writeDictionary(values *batch.Column) error {
	e.page = appendPlain(e.page[:0], values)
	return e.writePage(nil, format.PageHeader{
		Type:                 format.DictionaryPage,
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(values.Values()), Encoding: format.Plain}),
	})
}

// writePlain writes a data page of levels, and of values from appendPlain.
func (e *encoder) writePlain(leaf *batch.Leaf, levels *batch.Column, values []byte) error {
	if err := e.startPage(leaf, levels); err != nil {
		return err
	}
	if e.kind == format.Boolean {
		e.page, values = packBools(e.page, values), nil
	}
	return e.writePage(values, dataHeader(format.Plain, len(levels.Def), countNulls(levels)))
}

// writeIndexes writes a data page of levels, and of indexes into a dictionary of distinct values.
func (e *encoder) writeIndexes(leaf *batch.Leaf, levels *batch.Column, indexes []int32, distinct int) (err error) {
	if err := e.startPage(leaf, levels); err != nil {
		return err
	}
	runs := rle.Encoding{BitWidth: bits.Len(uint(distinct-1) | 1)}
	if e.coded, err = runs.EncodeInt32(e.coded, indexes); err != nil {
		return err
	}
	e.page = append(e.page, byte(runs.BitWidth))
	return e.writePage(e.coded, dataHeader(format.RLEDictionary, len(levels.Def), countNulls(levels)))
}

func countNulls(c *batch.Column) int { return len(c.Def) - batch.Count(c.Def, c.MaxDef) }

func dataHeader(encoding format.Encoding, entries, nulls int) format.PageHeader {
	return format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(entries), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: format.Statistics{NullCount: int64(nulls)},
	})}
}

func (e *encoder) startPage(leaf *batch.Leaf, levels *batch.Column) error {
	e.page = e.page[:0]
	return errors.Join(e.appendLevels(levels.Rep, leaf.MaxRep), e.appendLevels(levels.Def, leaf.MaxDef))
}

func (e *encoder) appendLevels(levels []uint8, limit uint8) (err error) {
	if limit == 0 {
		return nil
	}
	runs := rle.Encoding{BitWidth: bits.Len8(limit)}
	e.coded, err = runs.EncodeLevels(e.coded, levels)
	e.page = append(binary.LittleEndian.AppendUint32(e.page, uint32(len(e.coded))), e.coded...)
	return err
}

// writePage appends a page to the chunk. The page's body is e.page followed by values.
func (e *encoder) writePage(values []byte, header format.PageHeader) (err error) {
	size := len(e.page) + len(values)
	if size > maxPageBytes*5/6 { // room for data that snappy makes longer
		return fmt.Errorf("one row takes %d bytes, which is more than a page can hold; split it", size)
	}
	if e.storesLiterals || e.codec == format.Snappy && e.isIncompressible(values) {
		e.compressed = append(startLiteral(e.compressed[:0], size), e.page...)
	} else {
		e.page, values = append(e.page, values...), nil
		if e.compressed, err = compress(e.codec, e.compressed, e.page); err != nil {
			return err
		}
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(size), int32(len(e.compressed)+len(values))
	header.CRC = int32(crc32.Update(crc32.ChecksumIEEE(e.compressed), crc32.IEEETable, values))
	encoded, err := encodeThrift(&header)
	e.out = append(append(append(batch.Grow(e.out, len(encoded)+len(e.compressed)+len(values)), encoded...), e.compressed...), values...)
	e.uncompressedBytes += int64(len(encoded) + size)
	e.pages++
	e.counts.add(&header)
	return err
}
