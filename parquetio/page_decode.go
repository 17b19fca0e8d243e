package parquetio

import (
	"encoding/binary"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/parquetio/internal/pagecodec"
)

// A page is decoded in slices, because a small page can encode millions of entries.
const (
	sliceEntries = 16 << 10
	sliceBytes   = 1 << 20
)

// maxBorrowedBytes limits the size of a page that is decoded inside the pageReader's window, since the reader drops larger windows.
const maxBorrowedBytes = 3 << 20

// pageDecoder decodes and validates the pages of one column chunk. Each slice reuses the memory of the previous slice.
//
// parquet-go's reader is not used. It allocates whatever a damaged file declares, and cannot read legacy LZ4, empty version 2
// pages or mixed codecs.
type pageDecoder struct {
	leaf  *batch.Leaf
	codec format.CompressionCodec

	plain, plainDictionary []byte // decompressed
	rep, def               pagecodec.Levels
	values                 valueDecoder
	maxEntries             int // entries in a slice
	left                   int // entries of the page that follow the slice
	slice                  batch.Column
}

// memory returns the bytes that the decoder holds.
func (d *pageDecoder) memory() int {
	return cap(d.plain) + cap(d.slice.Def) + cap(d.slice.Rep) + d.values.memory()
}

func (d *pageDecoder) close() {
	base.PutBuffer(d.plain)
	base.PutBuffer(d.plainDictionary)
	d.plain, d.plainDictionary = nil, nil
	d.values.close()
}

func (d *pageDecoder) readDictionary(header *format.PageHeader, body []byte) error {
	h, present := header.DictionaryPageHeader.Get()
	if !present || h.NumValues < 0 || h.Encoding != format.Plain && h.Encoding != plainDictionary {
		return invalid("a dictionary's header is corrupt")
	}
	d.plainDictionary = base.GetBuffer(int(header.UncompressedPageSize))
	if err := decompress(d.codec, d.plainDictionary, body); err != nil {
		return err
	}
	return d.values.readDictionary(d.plainDictionary, int(h.NumValues))
}

func (d *pageDecoder) startV1(header *format.PageHeader, body []byte) error {
	h := &header.DataPageHeader.V
	page, isLiteral := cutLiteral(body, int(header.UncompressedPageSize))
	if d.left = int(h.NumValues); !isLiteral || d.codec != format.Snappy || len(page) > maxBorrowedBytes {
		d.plain = base.ResizeBuffer(d.plain, int(header.UncompressedPageSize))
		if err := decompress(d.codec, d.plain, body); err != nil {
			return err
		}
		page = d.plain
	}
	rest, err := d.startLevelsV1(&d.rep, page, h.RepetitionLevelEncoding, d.leaf.MaxRep)
	if err == nil {
		rest, err = d.startLevelsV1(&d.def, rest, h.DefinitionLevelEncoding, d.leaf.MaxDef)
	}
	d.values.start(h.Encoding, rest)
	return err
}

func (d *pageDecoder) startLevelsV1(levels *pagecodec.Levels, src []byte, encoding format.Encoding, limit uint8) (rest []byte, err error) {
	var own []byte
	switch size := (d.left*bits.Len8(limit) + 7) / 8; {
	case limit == 0:
		rest = src
	case encoding == format.RLE:
		own, rest, err = cutSized(src)
	case encoding == format.BitPacked && size <= len(src):
		own, rest = src[:size], src[size:]
	default:
		err = invalid("a page's levels are corrupt")
	}
	levels.Start(own, limit, limit > 0 && encoding == format.BitPacked)
	return rest, err
}

func (d *pageDecoder) startV2(header *format.PageHeader, body []byte) error {
	h := &header.DataPageHeaderV2.V
	repEnd, size := int(h.RepetitionLevelsByteLength), int(header.UncompressedPageSize)
	defEnd := repEnd + int(h.DefinitionLevelsByteLength)
	if repEnd < 0 || defEnd < repEnd || defEnd > len(body) || defEnd > size {
		return invalid("a page's levels run past its end")
	}
	codec := d.codec
	if compressed, said := h.IsCompressed.Get(); said && !compressed {
		codec = format.Uncompressed
	}
	d.plain, d.left = base.ResizeBuffer(d.plain, size), int(h.NumValues)
	copy(d.plain, body[:defEnd])
	d.rep.Start(d.plain[:repEnd], d.leaf.MaxRep, false)
	d.def.Start(d.plain[repEnd:defEnd], d.leaf.MaxDef, false)
	d.values.start(h.Encoding, d.plain[defEnd:])
	return decompress(codec, d.plain[defEnd:], body[defEnd:])
}

// nextSlice decodes more of the page. Values that are in the dictionary are left as indexes.
func (d *pageDecoder) nextSlice() (err error) {
	n := min(d.left, d.maxEntries, 1+sliceBytes/max(d.slice.Width, 1))
	d.left -= n
	if d.slice.Repeated {
		if d.slice.Rep, err = d.rep.Next(d.slice.Rep, n); err != nil {
			return corrupt(err)
		}
	}
	if d.slice.Def, err = d.def.Next(d.slice.Def, n); err != nil {
		return corrupt(err)
	}
	return d.values.next(&d.slice, batch.Count(d.slice.Def, d.leaf.MaxDef), d.left)
}

// hasCutRun reports whether the levels or values so far have reached a bit-packed run that lacks its padding.
func (d *pageDecoder) hasCutRun() bool {
	return d.rep.IsCut() || d.def.IsCut() || d.values.runs.IsCut()
}

// cutSized splits off bytes that follow their four-byte length.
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
