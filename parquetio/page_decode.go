package parquetio

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/pagecodec"
)

// pageDecoder turns the pages of one column chunk into checked values. Each page reuses the memory of the last.
type pageDecoder struct {
	leaf     *batch.Leaf
	physical physical
	codec    format.CompressionCodec

	page    batch.Column // its values are missing while indexed is set
	indexed bool
	indexes []uint32
	unusual bool // the page uses a rare part of the format

	dictionary *batch.Column
	plain      []byte // the decompressed page
	raw        []byte // values in their physical type, unless they lie in plain
	spans      []batch.Span
	normalized batch.Column
}

func (d *pageDecoder) init(leaf *batch.Leaf, p physical, codec format.CompressionCodec) {
	*d = pageDecoder{leaf: leaf, physical: p, codec: codec, page: leaf.NewColumn(), normalized: leaf.NewColumn()}
}

func (d *pageDecoder) decompress(codec format.CompressionCodec, body []byte, size int) error {
	d.plain = batch.Resize(d.plain, size)
	return decompress(codec, d.plain, body)
}

func (d *pageDecoder) readDictionary(header *format.PageHeader, body []byte) error {
	h, present := header.DictionaryPageHeader.Get()
	if !present || h.NumValues < 0 || h.NumValues > maxPageValues || h.Encoding != format.Plain && h.Encoding != plainDictionary {
		return invalid("a dictionary's header is corrupt")
	}
	own := new(pageDecoder) // the dictionary keeps this one's memory
	own.init(d.leaf, d.physical, d.codec)
	if err := own.decompress(d.codec, body, int(header.UncompressedPageSize)); err != nil {
		return err
	}
	d.dictionary = &own.page
	return own.readValues(format.Plain, own.plain, int(h.NumValues))
}

func (d *pageDecoder) readV1(header *format.PageHeader, body []byte) (err error) {
	if err := d.decompress(d.codec, body, int(header.UncompressedPageSize)); err != nil {
		return err
	}
	h, rest := &header.DataPageHeader.V, d.plain
	d.unusual = false
	if d.page.Repeated {
		if d.page.Rep, rest, err = d.levelsV1(d.page.Rep, rest, h.RepetitionLevelEncoding, int(h.NumValues), d.leaf.MaxRep); err != nil {
			return err
		}
	}
	if d.page.Def, rest, err = d.levelsV1(d.page.Def, rest, h.DefinitionLevelEncoding, int(h.NumValues), d.leaf.MaxDef); err != nil {
		return err
	}
	return d.readValues(h.Encoding, rest, batch.Count(d.page.Def, d.leaf.MaxDef))
}

func (d *pageDecoder) levelsV1(dst, src []byte, encoding format.Encoding, n int, limit uint8) (levels, rest []byte, err error) {
	switch {
	case limit == 0:
		levels, err = readLevels(dst, nil, n, 0)
		return levels, src, err
	case encoding == format.BitPacked:
		d.unusual = true
		levels, rest, err = pagecodec.LegacyLevels(dst, src, n, bits.Len8(limit), limit)
		return levels, rest, corrupt(err)
	case encoding != format.RLE:
		return dst, nil, invalid("a page's levels have an unknown encoding")
	}
	if src, rest, err = cutSized(src); err == nil {
		levels, err = readLevels(dst, src, n, limit)
	}
	return levels, rest, err
}

func (d *pageDecoder) readV2(header *format.PageHeader, body []byte) (err error) {
	h := &header.DataPageHeaderV2.V
	n, repEnd := int(h.NumValues), int(h.RepetitionLevelsByteLength)
	defEnd := repEnd + int(h.DefinitionLevelsByteLength)
	if repEnd < 0 || defEnd < repEnd || defEnd > len(body) || defEnd > int(header.UncompressedPageSize) {
		return invalid("a page's levels run past its end")
	}
	if d.page.Repeated {
		if d.page.Rep, err = readLevels(d.page.Rep, body[:repEnd], n, d.leaf.MaxRep); err != nil {
			return err
		}
	}
	if d.page.Def, err = readLevels(d.page.Def, body[repEnd:defEnd], n, d.leaf.MaxDef); err != nil {
		return err
	}
	codec := d.codec
	if compressed, said := h.IsCompressed.Get(); said && !compressed {
		codec = format.Uncompressed
	}
	if err := d.decompress(codec, body[defEnd:], int(header.UncompressedPageSize)-defEnd); err != nil {
		return err
	}
	// Some readers believe these counts instead of the levels, or fail on a page with no values.
	values := batch.Count(d.page.Def, d.leaf.MaxDef)
	d.unusual = values == 0 || int(h.NumNulls) != n-values || int(h.NumRows) != d.page.Rows()
	return d.readValues(h.Encoding, d.plain, values)
}

func readLevels(dst, src []byte, n int, limit uint8) ([]byte, error) {
	if limit == 0 {
		dst = batch.Resize(dst, n)
		clear(dst)
		return dst, nil
	}
	dst, err := pagecodec.Runs(dst, src, n, bits.Len8(limit), limit)
	return dst, corrupt(err)
}

// cutSized splits off a run of bytes that follows its length.
func cutSized(src []byte) (sized, rest []byte, err error) {
	if len(src) < 4 || int(binary.LittleEndian.Uint32(src)) > len(src)-4 {
		return nil, nil, invalid("a page is cut short")
	}
	end := 4 + int(binary.LittleEndian.Uint32(src))
	return src[4:end], src[end:], nil
}

func corrupt(err error) error {
	if err == nil {
		return nil
	}
	return invalid("%w", err)
}

func (d *pageDecoder) readValues(encoding format.Encoding, src []byte, n int) (err error) {
	d.page.Data, d.page.Spans = nil, nil
	d.indexed = n > 0 && (encoding == plainDictionary || encoding == format.RLEDictionary)
	if n == 0 {
		return nil
	}
	if d.indexed {
		if d.dictionary == nil || d.dictionary.Values() == 0 || len(src) == 0 {
			return invalid("a page refers to a dictionary that is missing")
		}
		d.indexes, err = pagecodec.Runs(d.indexes, src[1:], n, int(src[0]), uint32(d.dictionary.Values()-1))
		return corrupt(err)
	}
	values, err := d.physicalValues(encoding, src, n)
	if err != nil {
		return err
	}
	if d.physical.normalize != nil {
		d.normalized.Reset()
		for i := range n {
			if d.normalized.Data, err = d.physical.normalize(d.normalized.Data, values.Value(i)); err != nil {
				return err
			}
		}
		values = d.normalized
	}
	d.page.Data, d.page.Spans = values.Data, values.Spans
	return checkValues(&d.leaf.Field.Type, &d.page)
}

func (d *pageDecoder) physicalValues(encoding format.Encoding, src []byte, n int) (values batch.Column, err error) {
	values = batch.Column{Width: d.physical.width, Data: d.raw, Spans: d.spans[:0]}
	isBool, inPlace := d.physical.kind == format.Boolean, false
	switch {
	case encoding == format.Plain && isBool:
		values.Data, err = pagecodec.Bools(d.raw, src, n)
	case encoding == format.RLE && isBool:
		if src, _, err = cutSized(src); err != nil {
			return values, err
		}
		values.Data, err = pagecodec.Runs(d.raw, src, n, 1, 1)
	case encoding == format.Plain:
		inPlace, err = true, pagecodec.Plain(&values, src, n)
	case encoding == format.DeltaLengthByteArray:
		inPlace, err = true, pagecodec.DeltaLengths(&values, src, n)
	case encoding == format.DeltaBinaryPacked:
		err = pagecodec.DeltaIntegers(&values, src, n)
	case encoding == format.DeltaByteArray && !isBool:
		err = pagecodec.DeltaStrings(&values, src, n, maxPageBytes)
	case encoding == format.ByteStreamSplit && !isBool:
		err = pagecodec.ByteStreamSplit(&values, src, n)
	default:
		return values, fmt.Errorf("encoding %d is not supported for %s values; write the file with the default encodings", encoding, d.physical.kind)
	}
	if d.spans = values.Spans; !inPlace {
		d.raw = values.Data
	}
	return values, corrupt(err)
}

// column returns the page with its values, looking them up in the dictionary if need be.
func (d *pageDecoder) column() (*batch.Column, error) {
	if !d.indexed {
		return &d.page, nil
	}
	width := d.page.Width
	if width == 0 {
		d.spans = batch.Resize(d.spans, len(d.indexes))
		for i, index := range d.indexes {
			d.spans[i] = d.dictionary.Spans[index]
		}
		d.page.Data, d.page.Spans = d.dictionary.Data, d.spans
		return &d.page, nil
	}
	if width*len(d.indexes) > maxPageBytes {
		return nil, fmt.Errorf("a page of column %q expands past the limit of %d bytes; write the file with smaller pages", d.leaf.Name(), maxPageBytes)
	}
	d.raw = batch.Resize(d.raw, width*len(d.indexes))
	for i, index := range d.indexes {
		if from := d.dictionary.Data[int(index)*width:]; width == 8 {
			*(*[8]byte)(d.raw[i*8:]) = [8]byte(from)
		} else {
			copy(d.raw[i*width:], from[:width])
		}
	}
	d.page.Data = d.raw
	return &d.page, nil
}
