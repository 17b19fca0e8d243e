package parquetio

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/batch"
)

// pageReader walks the pages of one column chunk.
type pageReader struct {
	group *Group
	leaf  int
	meta  *format.ColumnMetaData

	window       []byte // bytes of the chunk that are read but not yet used
	unread, end  int64  // the part of the file that follows the window
	windowMemory []byte

	decoder       pageDecoder
	entries, rows int64
	// foreign is set by a page that not every reader handles, which rules out adopting the chunk.
	foreign bool

	// What the pages add up to, for the footer of an adopted chunk.
	dictionaryBytes, uncompressedBytes int64
	encodings                          []format.Encoding
}

func (g *Group) newPageReader(leaf int) *pageReader {
	r := &pageReader{group: g, leaf: leaf, meta: g.file.chunk(g.index, leaf)}
	r.decoder.init(&g.file.layout.Leaves[leaf], g.file.physical[leaf], r.meta.Codec)
	r.unread = chunkStart(r.meta)
	r.end = r.unread + r.meta.TotalCompressedSize
	if g.loaded != nil {
		r.window, r.unread = g.loaded[leaf], r.end
	}
	g.shapes[leaf].reset()
	return r
}

func (r *pageReader) left() int64 { return int64(len(r.window)) + r.end - r.unread }

// fill extends the window to n bytes, or to the end of the chunk.
func (r *pageReader) fill(n int) error {
	const readAhead = 16 << 10
	have := len(r.window)
	if have >= n || r.unread == r.end {
		return nil
	}
	size := int(min(int64(n+readAhead), r.left()))
	r.windowMemory = batch.Resize(r.windowMemory, size)
	copy(r.windowMemory, r.window)
	r.window = r.windowMemory
	start := r.unread
	r.unread += int64(size - have)
	return r.group.file.readAt(r.window[have:], start)
}

// next decodes the next data page into r.decoder, and returns io.EOF after the last.
func (r *pageReader) next() error {
	err := r.advance()
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return r.group.columnError(r.leaf, err)
}

func (r *pageReader) advance() error {
	for r.group.Rows() > 0 && r.entries < r.meta.NumValues {
		var header format.PageHeader
		body, err := r.readPage(&header)
		if err != nil {
			return err
		}
		switch header.Type {
		case format.DictionaryPage:
			if r.entries > 0 || r.dictionaryBytes > 0 {
				return invalid("a dictionary follows other pages")
			}
			r.dictionaryBytes = r.meta.TotalCompressedSize - r.left()
			r.note(header.DictionaryPageHeader.V.Encoding)
			if err := r.decoder.readDictionary(&header, body); err != nil {
				return err
			}
		case format.DataPage, format.DataPageV2:
			return r.readData(&header, body)
		case format.IndexPage:
			r.foreign = true
		default:
			return invalid("a page has an unknown type")
		}
	}
	if r.rows != r.group.Rows() {
		return invalid("it has %d rows where the footer says %d", r.rows, r.group.Rows())
	}
	if err := r.group.finishShape(r.leaf); err != nil {
		return err
	}
	return io.EOF
}

func (r *pageReader) readPage(header *format.PageHeader) (body []byte, err error) {
	const maxHeaderBytes = 16 << 20
	var length int
	for want := 256; ; want *= 16 {
		if err := r.fill(want); err != nil {
			return nil, err
		}
		length, err = decodeThrift(r.window, header)
		if !errors.Is(err, io.ErrUnexpectedEOF) || r.unread == r.end || want >= maxHeaderBytes {
			break
		}
	}
	if err != nil {
		return nil, invalid("a page header is corrupt: %s", err.Error()) // not wrapped: it may be io.EOF
	}
	size, plainSize := int(header.CompressedPageSize), int(header.UncompressedPageSize)
	if size < 0 || plainSize < 0 || int64(length+size) > r.left() {
		return nil, invalid("a page runs past the end of its column")
	}
	if max(size, plainSize) > maxPageBytes {
		return nil, fmt.Errorf("a page has %d bytes and the limit is %d; write the file with smaller pages", max(size, plainSize), maxPageBytes)
	}
	if err := r.fill(length + size); err != nil {
		return nil, err
	}
	body, r.window = r.window[length:length+size], r.window[length+size:]
	if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(body) {
		return nil, invalid("a page does not match its checksum")
	}
	r.uncompressedBytes += int64(length + plainSize)
	return body, nil
}

func (r *pageReader) readData(header *format.PageHeader, body []byte) error {
	v1, v2 := &header.DataPageHeader.V, &header.DataPageHeaderV2.V
	entries, encoding, read := int(v1.NumValues), v1.Encoding, r.decoder.readV1
	present := header.DataPageHeader.Valid
	if header.Type == format.DataPageV2 {
		entries, encoding, read = int(v2.NumValues), v2.Encoding, r.decoder.readV2
		present = header.DataPageHeaderV2.Valid
	}
	if !present || entries < 0 || int64(entries) > r.meta.NumValues-r.entries {
		return invalid("a page has more values than its column")
	}
	if entries > maxPageValues {
		return fmt.Errorf("a page has %d values and the limit is %d; write the file with smaller pages", entries, maxPageValues)
	}
	if err := read(header, body); err != nil {
		return err
	}
	page := &r.decoder.page
	if err := r.group.shapes[r.leaf].add(page); err != nil {
		return err
	}
	r.note(encoding)
	r.foreign = r.foreign || r.decoder.unusual || entries == 0
	r.entries += int64(entries)
	if r.rows += int64(page.Rows()); r.rows > r.group.Rows() {
		return invalid("it has more rows than the footer's %d", r.group.Rows())
	}
	return nil
}

func (r *pageReader) note(encoding format.Encoding) {
	r.foreign = r.foreign || !isCommonEncoding(encoding)
	if !slices.Contains(r.encodings, encoding) {
		r.encodings = append(r.encodings, encoding)
	}
}

const plainDictionary = format.PlainDictionary //nolint:staticcheck // deprecated, but most files still use it

func isCommonEncoding(e format.Encoding) bool {
	return e == format.Plain || e == plainDictionary || e == format.RLEDictionary || e == format.RLE
}
