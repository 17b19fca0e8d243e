package parquetio

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/parquetio/internal/pagecodec"
)

// pageParts is a data page and its dictionary, with no headers or compression in the fuzzer's way.
type pageParts struct {
	encoding                     format.Encoding
	entries, distinct            int
	dictionary, rep, def, values []byte
}

// pageSample is a file of one leaf that parquet-go wrote.
type pageSample struct {
	*File
	parts pageParts
}

// pageSamples has each type in each of its encodings, as a required, optional or repeated column in turn.
var pageSamples = sync.OnceValue(func() (samples []pageSample) {
	integers := []encoding.Encoding{&parquet.RLEDictionary, &parquet.DeltaBinaryPacked, &parquet.ByteStreamSplit}
	floats := []encoding.Encoding{&parquet.RLEDictionary, &parquet.ByteStreamSplit}
	texts := []encoding.Encoding{&parquet.RLEDictionary, &parquet.DeltaByteArray, &parquet.DeltaLengthByteArray}
	for _, c := range []struct {
		node      parquet.Node
		a, b      string
		encodings []encoding.Encoding
	}{
		{parquet.Leaf(parquet.BooleanType), "\x01", "\x00", []encoding.Encoding{&parquet.RLE}},
		{parquet.Int(8), "\x7f\x00\x00\x00", "\x80\xff\xff\xff", integers},
		{parquet.Int(64), "12345678", "\xff\xff\xff\xff\xff\xff\xff\xff", integers},
		{parquet.Uint(32), "1234", "\xff\xff\xff\xff", integers[:1]},
		{parquet.Leaf(parquet.Int96Type), "\xe8\x03\x00\x00\x00\x00\x00\x00\x8c\x3d\x25\x00", "\x00\x00\x00\x00\x00\x00\x00\x00\x2c\xfe\x51\x00", integers[:1]},
		{parquet.Leaf(parquet.FloatType), "\x00\x00\xc0\x7f", "\x00\x00\x00\x80", floats},
		{parquet.Leaf(parquet.DoubleType), "12345678", "\x00\x00\x00\x00\x00\x00\x00\x80", floats},
		{parquet.String(), "prefix é", "prefix", texts},
		{parquet.Decimal(2, 20, parquet.ByteArrayType), "\x80", "\x00\xff\x01", texts},
		{parquet.Decimal(2, 9, parquet.FixedLenByteArrayType(5)), "\xff\xff\xff\xff\x01", "\x00\x00\x00\x01\x00", texts[:2]},
		{parquet.Decimal(2, 12, parquet.Int64Type), "\x0f\x27\x00\x00\x00\x00\x00\x00", "\xff\xff\xff\xff\xff\xff\xff\xff", nil},
		{parquet.UUID(), "0123456789abcdef", "0123456789ABCDEF", floats},
	} {
		kind := c.node.Type().Kind()
		for _, e := range append(slices.Clip(c.encodings), &parquet.Plain) {
			samples = append(samples, newPageSample(parquet.Encoded(c.node, e), len(samples)%3, kind.Value([]byte(c.a)), kind.Value([]byte(c.b))))
		}
	}
	return samples
})

func newPageSample(node parquet.Node, nesting int, a, b parquet.Value) pageSample {
	rows := []parquet.Row{{a}, {b}, {b}}
	switch null := parquet.NullValue(); nesting {
	case 1:
		node, rows = parquet.Optional(node), []parquet.Row{{a.Level(0, 1, 0)}, {null}, {b.Level(0, 1, 0)}}
	case 2:
		node = parquet.Optional(parquet.List(parquet.List(parquet.Optional(node))))
		rows = []parquet.Row{{a.Level(0, 4, 0), null.Level(2, 3, 0), null.Level(1, 2, 0), b.Level(1, 4, 0)}, {null}, {null.Level(0, 1, 0)}}
	}
	var out bytes.Buffer
	w := parquet.NewWriter(&out, parquet.NewSchema("s", parquet.Group{"v": node}), parquet.DataPageVersion(2))
	must(w.WriteRows(slices.Repeat(rows, 4)))
	data := must(&out, w.Close()).Bytes()

	s := pageSample{File: must(Open(bytes.NewReader(data), int64(len(data))))}
	for r, p := s.RowGroup(0).newPageReader(0), &s.parts; r.left() > 0; {
		var header format.PageHeader
		body := bytes.Clone(must(r.readPage(&header)))
		if h := header.DataPageHeaderV2.V; header.Type == format.DataPageV2 {
			repEnd, defEnd := h.RepetitionLevelsByteLength, h.RepetitionLevelsByteLength+h.DefinitionLevelsByteLength
			p.encoding, p.entries, p.rep, p.def, p.values = h.Encoding, int(h.NumValues), body[:repEnd], body[repEnd:defEnd], body[defEnd:]
		} else {
			p.dictionary, p.distinct = body, int(header.DictionaryPageHeader.V.NumValues)
		}
	}
	return s
}

// pageForm is how parts are put into a chunk.
type pageForm uint8

var pageCodecs = []format.CompressionCodec{
	format.Snappy, format.Zstd, format.Uncompressed, format.Snappy, format.Gzip, format.Brotli, format.Lz4Raw, format.Lz4,
}

func (f pageForm) codec() format.CompressionCodec { return pageCodecs[f%8] }
func (f pageForm) isV2() bool                     { return f&8 != 0 }
func (f pageForm) pages() int                     { return 1 + int(f>>4&1) }

func (f pageForm) levelEncoding() format.Encoding {
	if f&32 != 0 && !f.isV2() {
		return format.BitPacked
	}
	return format.RLE
}

func (f pageForm) appendPage(chunk []byte, header format.PageHeader, levels, plain []byte) []byte {
	codec := f.codec()
	if codec == format.Lz4 {
		codec = format.Lz4Raw
	}
	packed := must(parquet.LookupCompressionCodec(codec).Encode(nil, plain))
	if f.codec() == format.Lz4 {
		packed = append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(plain))), uint32(len(packed))), packed...)
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(levels)+len(plain)), int32(len(levels)+len(packed))
	return slices.Concat(chunk, must(encodeThrift(&header)), levels, packed)
}

// chunk returns the pages, and the number of rows that their levels start.
func (f pageForm) chunk(leaf *batch.Leaf, p pageParts) (chunk []byte, rows int) {
	count := func(src []byte, limit, level uint8) int {
		var levels pagecodec.Levels
		levels.Start(src, limit, limit > 0 && f.levelEncoding() == format.BitPacked)
		decoded, _ := levels.Next(nil, p.entries) // the reader will meet the same error
		return batch.Count(decoded, level)
	}
	rows = count(p.rep, leaf.MaxRep, 0)
	if p.distinct > 0 {
		h := format.DictionaryPageHeader{NumValues: int32(p.distinct)}
		chunk = f.appendPage(nil, format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(h)}, nil, p.dictionary)
	}
	v1 := format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(p.entries), Encoding: p.encoding, DefinitionLevelEncoding: f.levelEncoding(), RepetitionLevelEncoding: f.levelEncoding(),
	})}
	v2 := format.PageHeader{Type: format.DataPageV2, DataPageHeaderV2: thrift.New(format.DataPageHeaderV2{
		NumValues: int32(p.entries), Encoding: p.encoding, NumRows: int32(rows), NumNulls: int32(p.entries - count(p.def, leaf.MaxDef, leaf.MaxDef)),
		RepetitionLevelsByteLength: int32(len(p.rep)), DefinitionLevelsByteLength: int32(len(p.def)),
	})}
	sized := func(levels []byte, limit uint8) []byte {
		if limit == 0 || f.levelEncoding() == format.BitPacked {
			return levels
		}
		return append(binary.LittleEndian.AppendUint32(nil, uint32(len(levels))), levels...)
	}
	for range f.pages() {
		if f.isV2() {
			chunk = f.appendPage(chunk, v2, slices.Concat(p.rep, p.def), p.values)
		} else {
			chunk = f.appendPage(chunk, v1, nil, slices.Concat(sized(p.rep, leaf.MaxRep), sized(p.def, leaf.MaxDef), p.values))
		}
	}
	return chunk, rows * f.pages()
}

// check reads a chunk under the sample's schema. The footer lists no encodings, so only the pages keep CopyChunk from them.
func (s pageSample) check(t *testing.T, codec format.CompressionCodec, chunk []byte, entries, rows int, keeps uint8) error {
	t.Helper()
	meta := format.ColumnMetaData{
		Type: s.physical[0].kind, Codec: codec, NumValues: int64(entries), DataPageOffset: int64(len(magic)), TotalCompressedSize: int64(len(chunk)),
		TotalUncompressedSize: int64(len(chunk)) + int64(codec),
	}
	footer := format.FileMetaData{Schema: s.footer.Schema, RowGroups: []format.RowGroup{{NumRows: int64(rows), Columns: []format.ColumnChunk{{MetaData: meta}}}}}
	// Each value may repeat most of a page, and a codec may have a window of 16 MiB.
	allowance := 64<<20 + 2*entries*len(chunk)
	return checkFile(t, withFooter(append([]byte(magic), chunk...), must(encodeThrift(&footer))), allowance, keeps)
}

// soundForms are all the codecs and versions, with one page and two.
const soundForms = 32

func TestEveryTypeEncodingCodecAndPageVersion(t *testing.T) {
	for i, s := range pageSamples() {
		for form := pageForm(soundForms / 2); form < soundForms; form++ {
			chunk, rows := form.chunk(&s.layout.Leaves[0], s.parts)
			if err := s.check(t, form.codec(), chunk, form.pages()*s.parts.entries, rows, uint8(i)); err != nil {
				t.Errorf("%s as %s, in form %d: %v", s.Schema(), s.parts.encoding, form, err)
			}
		}
	}
}

// FuzzPages varies levels, dictionaries and values, inside sound headers and compression.
func FuzzPages(f *testing.F) {
	samples := pageSamples()
	for i, s := range samples {
		p := s.parts
		f.Add(uint8(i), uint8(i%soundForms), uint8(p.encoding), uint16(p.entries), uint8(p.distinct), p.dictionary, p.rep, p.def, p.values, uint8(i))
		if p.distinct > 0 && len(p.rep) > 0 { // one row that is longer than a slice
			run := binary.AppendUvarint(nil, 2*(sliceEntries+5))
			f.Add(uint8(i), uint8(0), uint8(p.encoding), uint16(sliceEntries+5), uint8(p.distinct), p.dictionary,
				slices.Concat([]byte{2, 0}, run, []byte{2}), slices.Concat(run, []byte{4}), slices.Concat([]byte{1}, run, []byte{1}), uint8(i))
		}
	}
	f.Fuzz(func(t *testing.T, which, shape, encoding uint8, entries uint16, distinct uint8, dictionary, rep, def, values []byte, keeps uint8) {
		s, form := samples[int(which)%len(samples)], pageForm(shape)
		p := pageParts{format.Encoding(encoding % 11), int(entries), int(distinct), dictionary, rep, def, values}
		chunk, rows := form.chunk(&s.layout.Leaves[0], p)
		_ = s.check(t, form.codec(), chunk, form.pages()*p.entries, rows, keeps) // a refusal is a fine answer
	})
}

// FuzzChunk varies page headers and compressed streams.
func FuzzChunk(f *testing.F) {
	samples := pageSamples()
	for i, s := range samples {
		form := pageForm(i * 3 % soundForms)
		chunk, rows := form.chunk(&s.layout.Leaves[0], s.parts)
		f.Add(uint8(i), uint8(form), uint16(form.pages()*s.parts.entries), uint16(rows), chunk)
	}
	boast := format.PageHeader{UncompressedPageSize: maxPageBytes, DataPageHeader: thrift.New(format.DataPageHeader{NumValues: 1})}
	f.Add(uint8(0), uint8(0), uint16(1), uint16(1), must(encodeThrift(&boast)))
	f.Fuzz(func(t *testing.T, which, form uint8, entries, rows uint16, chunk []byte) {
		_ = samples[int(which)%len(samples)].check(t, pageForm(form).codec(), chunk, int(entries), int(rows), which)
	})
}
