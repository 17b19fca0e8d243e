package parquetio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/batch"
)

const (
	pageRows  = 32 << 10
	pageBytes = 1 << 20
)

// encoder holds the working memory of Encode.
type encoder struct {
	codec                        format.CompressionCodec
	verbatim                     bool // snappy would save too little to be worth its time
	dictionary                   dictionary
	out, page, compressed, coded []byte
	uncompressedBytes            int64
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// Encode writes a column of whole rows as snappy-compressed version 1 pages,
// with a dictionary where that pays.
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

// Constant encodes a top-level "not null" column that has one value in every row.
func Constant(leaf *batch.Leaf, value []byte, rows int64) (*Chunk, error) {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	meta, stats, values := e.start(leaf, format.Snappy), newStatistics(&leaf.Field.Type), leaf.NewColumn()
	values.AppendValue(value)
	stats.addValue(value)
	if err := e.writeDictionary(meta.Type, &values); err != nil {
		return nil, err
	}
	dictionaryBytes := int64(len(e.out))
	const bitWidth, index = 1, 0
	e.page = append(binary.AppendUvarint(append(e.page[:0], bitWidth), uint64(rows)<<1), index) // a single run
	err := e.writeDataPage(format.RLEDictionary, int(rows), 0)
	stats.entries, meta.Encoding, meta.TotalUncompressedSize = rows, append(meta.Encoding, format.RLEDictionary), e.uncompressedBytes
	return newChunk(bytes.Clone(e.out), dictionaryBytes, meta, stats), err
}

// Nulls encodes a leaf of a top-level column that is null in every row.
func Nulls(leaf *batch.Leaf, rows int64) (*Chunk, error) {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	meta, stats := e.start(leaf, format.Snappy), newStatistics(&leaf.Field.Type)
	zeros := append(binary.AppendUvarint(nil, uint64(rows)<<1), 0) // a single run
	e.page = e.page[:0]
	for _, limit := range []uint8{leaf.MaxRep, leaf.MaxDef} {
		if limit > 0 {
			e.page = append(binary.LittleEndian.AppendUint32(e.page, uint32(len(zeros))), zeros...)
		}
	}
	err := e.writeDataPage(format.Plain, int(rows), int(rows))
	stats.entries, stats.nulls, meta.TotalUncompressedSize = rows, rows, e.uncompressedBytes
	return newChunk(bytes.Clone(e.out), 0, meta, stats), err
}

func (e *encoder) start(leaf *batch.Leaf, codec format.CompressionCodec) format.ColumnMetaData {
	e.codec, e.verbatim, e.out, e.uncompressedBytes = codec, false, e.out[:0], 0
	return format.ColumnMetaData{Type: physicalKind(&leaf.Field.Type), Codec: codec, Encoding: []format.Encoding{format.Plain}}
}

func (e *encoder) encode(leaf *batch.Leaf, c *batch.Column) (*Chunk, error) {
	meta := e.start(leaf, format.Snappy)
	stats := newStatistics(&leaf.Field.Type)
	stats.addLevels(c)

	var indexes []int32
	var distinct int
	if meta.Type != format.Boolean && e.dictionary.build(c) {
		indexes, distinct = e.dictionary.indexes, e.dictionary.values.Values()
		meta.Encoding = append(meta.Encoding, format.RLEDictionary)
		stats.addValues(&e.dictionary.values)
		if err := e.writeDictionary(meta.Type, &e.dictionary.values); err != nil {
			return nil, err
		}
	} else {
		stats.addValues(c)
	}
	dictionaryBytes := int64(len(e.out))

	for page := range c.Pieces(pageRows, pageBytes) {
		if err := e.writeData(leaf, meta.Type, page, indexes, distinct); err != nil {
			return nil, err
		}
		if indexes != nil {
			indexes = indexes[page.Values():]
		}
	}
	meta.TotalUncompressedSize = e.uncompressedBytes
	return newChunk(bytes.Clone(e.out), dictionaryBytes, meta, stats), nil
}

func (e *encoder) writeDictionary(kind format.Type, values *batch.Column) error {
	e.page = appendPlain(e.page[:0], kind, values)
	return e.writePage(format.PageHeader{
		Type:                 format.DictionaryPage,
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(values.Values()), Encoding: format.Plain}),
	})
}

// writeData writes the page's values, or if distinct is not 0, as many of the indexes into a dictionary of at most that size.
func (e *encoder) writeData(leaf *batch.Leaf, kind format.Type, page *batch.Column, indexes []int32, distinct int) (err error) {
	e.page = e.page[:0]
	if err := errors.Join(e.appendLevels(page.Rep, leaf.MaxRep), e.appendLevels(page.Def, leaf.MaxDef)); err != nil {
		return err
	}
	values := batch.Count(page.Def, page.MaxDef)
	if distinct == 0 {
		e.page = appendPlain(e.page, kind, page)
		return e.writeDataPage(format.Plain, len(page.Def), len(page.Def)-values)
	}
	runs := rle.Encoding{BitWidth: bits.Len(uint(distinct-1) | 1)}
	if e.coded, err = runs.EncodeInt32(e.coded, indexes[:values]); err != nil {
		return err
	}
	e.page = append(append(e.page, byte(runs.BitWidth)), e.coded...)
	return e.writeDataPage(format.RLEDictionary, len(page.Def), len(page.Def)-values)
}

func (e *encoder) writeDataPage(encoding format.Encoding, entries, nulls int) error {
	return e.writePage(format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(entries), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: format.Statistics{NullCount: int64(nulls)},
	})})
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

func appendPlain(dst []byte, kind format.Type, c *batch.Column) []byte {
	switch kind {
	case format.Boolean:
		for i, value := range c.Data {
			if i%8 == 0 {
				dst = append(dst, 0)
			}
			dst[len(dst)-1] |= value << (i % 8)
		}
	case format.ByteArray:
		for _, s := range c.Spans {
			dst = append(binary.LittleEndian.AppendUint32(dst, s.End-s.Start), c.Data[s.Start:s.End]...)
		}
	default:
		dst = append(dst, c.Data...)
	}
	return dst
}

// writePage compresses e.page and appends it to the chunk.
func (e *encoder) writePage(header format.PageHeader) error {
	if len(e.page) > maxPageBytes*5/6 { // room for data that snappy makes longer
		return fmt.Errorf("one row takes %d bytes, which is more than a page can hold; split it", len(e.page))
	}
	var err error
	if e.verbatim {
		e.compressed = snappyLiteral(e.compressed, e.page)
	} else if e.compressed, err = compress(e.codec, e.compressed, e.page); err != nil {
		return err
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(e.page)), int32(len(e.compressed))
	header.CRC = int32(crc32.ChecksumIEEE(e.compressed))
	encoded, err := encodeThrift(&header)
	e.out = append(append(e.out, encoded...), e.compressed...)
	e.uncompressedBytes += int64(len(encoded) + len(e.page))
	return err
}
