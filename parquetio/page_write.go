package parquetio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
	"sync"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
)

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

	// This memory is reused from page to page.
	dictionary                     dictionary
	indexes                        []int32
	plain, page, compressed, coded []byte
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func (e *encoder) start(leaf *batch.Leaf, codec format.CompressionCodec) format.ColumnMetaData {
	e.kind, e.codec, e.storesLiterals, e.uncompressedBytes = physicalKind(&leaf.Field.Type), codec, false, 0
	e.out, e.plain, e.indexes = e.out[:0], e.plain[:0], e.indexes[:0]
	return format.ColumnMetaData{Type: e.kind, Codec: codec, Encoding: []format.Encoding{format.Plain}}
}

// chunk returns a Chunk with a copy of the dictionary page and the data pages.
func (e *encoder) chunk(dictionary, pages []byte, meta format.ColumnMetaData, stats *statistics) *Chunk {
	data := base.GetBuffer(len(dictionary) + len(pages))
	copy(data[copy(data, dictionary):], pages)
	meta.TotalUncompressedSize = e.uncompressedBytes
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
	e.out = append(append(append(e.out, encoded...), e.compressed...), values...)
	e.uncompressedBytes += int64(len(encoded) + size)
	return err
}
