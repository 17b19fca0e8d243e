package parquetio

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
)

// errChunkEnd marks the end of a chunk that had all its rows. io.EOF would not do, as decompressors return it for truncated data.
var errChunkEnd = errors.New("end of the column chunk")

// pageReader walks the pages of one column chunk.
type pageReader struct {
	group *RowGroup
	leaf  int
	meta  *format.ColumnMetaData

	window       []byte // bytes of the chunk that are read but not yet used
	unread, end  int64  // the range of the file that follows the window
	windowMemory []byte
	chunk        []byte         // set if the whole chunk was read at once
	checksum     *ChecksumRange // verifies the window of a stored file

	decoder  *pageDecoder
	filter   *rowFilter     // nil for all rows
	variants *variantReader // set if the leaf is assembled from a variant group, and has no pages
	// The header of a version 2 page counts its nulls and rows. Some readers trust these counts over the levels, so they are checked.
	hasV2Counts         bool
	nullsLeft, rowsLeft int
	entries, rows       int64
	rowBytes            int // the size of the current row so far
	// isUnportable is set by a page that some reader cannot handle. Such a chunk must be rewritten before it is stored.
	isUnportable bool

	// These totals of the pages so far go into the footer of a copied chunk.
	dictionaryBytes, uncompressedBytes int64
	pages                              int64
	encodings                          []format.Encoding
	counts                             pageCounts
}

func (g *RowGroup) newPageReader(leaf int) *pageReader {
	r := &pageReader{group: g, leaf: leaf, meta: g.file.chunk(g.index, leaf)}
	of := &g.file.layout.Leaves[leaf]
	r.decoder = &pageDecoder{leaf: of, codec: r.meta.Codec, maxEntries: sliceEntries, slice: of.NewColumn()}
	r.decoder.values = valueDecoder{leaf: of, physical: g.file.physical[leaf], dictionary: of.NewColumn(), checked: g.file.stored}
	r.unread = chunkStart(r.meta)
	r.end = r.unread + r.meta.TotalCompressedSize
	if group := g.file.physical[leaf].variant; group != nil {
		r.variants, r.unread = &variantReader{variantGroup: group}, r.end
	} else if g.loaded != nil {
		r.window, r.unread = g.loaded[leaf], r.end
	}
	g.checkers[leaf].reset()
	return r
}

// only restricts the reader to ascending ranges of rows. Nil means all rows.
func (r *pageReader) only(rows []batch.Span) *pageReader {
	if rows != nil {
		r.filter = &rowFilter{wanted: rows}
	}
	return r
}

// readChunk reads the whole chunk at once, and verifies it if the file is stored.
func (r *pageReader) readChunk() (err error) {
	if r.unread < r.end {
		r.chunk, err = r.group.read(r.leaf)
		r.window, r.unread = r.chunk, r.end
	}
	return err
}

// close frees the reader's buffers, which invalidates the last slice.
func (r *pageReader) close() {
	r.decoder.close()
	r.variants.close()
	base.PutBuffer(r.chunk)
	r.chunk, r.window = nil, nil
}

func (r *pageReader) left() int64 { return int64(len(r.window)) + r.end - r.unread }

// matchesFooter reports whether the pages so far are portable, and at most an eighth larger than the footer says.
func (r *pageReader) matchesFooter() bool {
	return !r.isUnportable && r.uncompressedBytes <= r.meta.TotalUncompressedSize+r.meta.TotalUncompressedSize/8
}

func (r *pageReader) memory() int {
	return cap(r.windowMemory) + r.decoder.memory() + r.variants.memory(&r.decoder.slice)
}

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
	file := r.group.file
	if !file.stored {
		return file.readAt(r.window[have:], start)
	}
	if r.checksum == nil {
		r.checksum = file.chunkRange(r.group.index, r.leaf)
	}
	return r.checksum.ReadAt(file.reader, r.window[have:], start)
}

// next decodes the next slice of a page into r.decoder, and returns errChunkEnd after the last.
func (r *pageReader) next() error {
	for d := r.decoder; r.filter == nil || !r.filter.isDone(); {
		switch err := r.advance(); {
		case errors.Is(err, errChunkEnd):
			return err
		case err != nil:
			return r.group.columnError(r.leaf, err)
		case r.filter == nil:
			return nil
		}
		if d.values.indexes = r.filter.apply(&d.slice, d.values.indexes); len(d.slice.Def) > 0 {
			return nil
		}
	}
	return errChunkEnd
}

// each calls visit after decoding each slice into r.decoder.
func (r *pageReader) each(visit func() error) (err error) {
	for err == nil {
		if err = r.next(); errors.Is(err, errChunkEnd) {
			return nil
		} else if err == nil {
			err = visit()
		}
	}
	return err
}

func (r *pageReader) advance() error {
	if r.variants != nil {
		return r.nextVariants()
	}
	for r.decoder.left == 0 && r.group.Rows() > 0 && r.entries < r.meta.NumValues {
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
			r.noteEncoding(header.DictionaryPageHeader.V.Encoding)
			err = r.decoder.readDictionary(&header, body)
		case format.DataPage, format.DataPageV2:
			err = r.startData(&header, body)
		case format.IndexPage:
			r.isUnportable = true
		default:
			err = invalid("a page has an unknown type")
		}
		if err != nil {
			return err
		}
	}
	if r.decoder.left > 0 {
		return r.readSlice()
	}
	if r.rows != r.group.Rows() {
		return invalid("it has %d rows where the footer says %d", r.rows, r.group.Rows())
	}
	return cmp.Or(r.group.finishLevels(r.leaf), errChunkEnd)
}

func (r *pageReader) readPage(header *format.PageHeader) (body []byte, err error) {
	const maxHeaderBytes, keptWindowBytes, exemptBytes = 16 << 20, 4 << 20, 8 << 20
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
		return nil, invalid("a page header is corrupt: %w", err)
	}
	size, plainSize := int(header.CompressedPageSize), int(header.UncompressedPageSize)
	if size < 0 || plainSize < 0 || int64(length+size) > r.left() {
		return nil, invalid("a page runs past the end of its column")
	}
	if max(size, plainSize) > maxPageBytes {
		return nil, fmt.Errorf("a page has %d bytes and the limit is %d; write the file with smaller pages", max(size, plainSize), maxPageBytes)
	}
	// Callers reserve memory by the footer's sizes. A few writers understate them slightly, so small pages are exempt.
	if plainSize > exemptBytes && int64(plainSize) > r.meta.TotalUncompressedSize {
		return nil, invalid("a page is larger than its whole column is said to be")
	}
	if err := r.fill(length + size); err != nil {
		return nil, err
	}
	body, r.window = r.window[length:length+size], r.window[length+size:]
	if cap(r.windowMemory) > keptWindowBytes {
		r.window, r.windowMemory = slices.Clone(r.window), nil
	}
	if header.CRC != 0 && !r.group.file.stored && uint32(header.CRC) != crc32.ChecksumIEEE(body) {
		return nil, invalid("a page does not match its checksum")
	}
	r.uncompressedBytes += int64(length + plainSize)
	r.pages++
	r.counts.add(header)
	return body, nil
}

func (r *pageReader) startData(header *format.PageHeader, body []byte) error {
	v1, v2 := &header.DataPageHeader.V, &header.DataPageHeaderV2.V
	entries, encoding, start := v1.NumValues, v1.Encoding, r.decoder.startV1
	present := header.DataPageHeader.Valid
	if r.hasV2Counts = header.Type == format.DataPageV2; r.hasV2Counts {
		entries, encoding, start = v2.NumValues, v2.Encoding, r.decoder.startV2
		present, r.nullsLeft, r.rowsLeft = header.DataPageHeaderV2.Valid, int(v2.NumNulls), int(v2.NumRows)
	}
	if !present || entries < 0 || int64(entries) > r.meta.NumValues-r.entries {
		return invalid("a page has more values than its column")
	}
	r.entries += int64(entries)
	// Only a flat column's pages can be skipped: each entry is a row, and no other leaf is checked against its levels.
	if r.filter != nil && len(r.decoder.leaf.Path) == 1 && r.filter.skip(int(entries)) {
		r.rows += int64(entries)
		return nil
	}
	r.noteEncoding(encoding)
	err := start(header, body)
	// Some readers fail on a version 2 page with no values.
	r.isUnportable = r.isUnportable || entries == 0 || r.hasV2Counts && v2.NumNulls == entries || r.decoder.rep.Legacy || r.decoder.def.Legacy
	return err
}

func (r *pageReader) readSlice() error {
	if err := r.decoder.nextSlice(); err != nil {
		return err
	}
	slice := &r.decoder.slice
	padded, err := r.group.checkers[r.leaf].add(slice)
	if err != nil {
		return err
	}
	if err := r.measureRows(); err != nil {
		return err
	}
	r.isUnportable = r.isUnportable || padded || r.decoder.hasCutRun()
	rows := slice.Rows()
	if r.hasV2Counts {
		r.rowsLeft -= rows
		r.nullsLeft -= countNulls(slice)
		r.isUnportable = r.isUnportable || r.decoder.left == 0 && (r.rowsLeft != 0 || r.nullsLeft != 0)
	}
	if r.rows += int64(rows); r.rows > r.group.Rows() {
		return invalid("it has more rows than the footer's %d", r.group.Rows())
	}
	return nil
}

// nextColumn is like next, but also looks up the values that are in the dictionary.
func (r *pageReader) nextColumn() (*batch.Column, error) {
	if err := r.next(); err != nil {
		return nil, err
	}
	r.decoder.values.lookUp(&r.decoder.slice)
	return &r.decoder.slice, nil
}

func (r *pageReader) noteEncoding(encoding format.Encoding) {
	r.isUnportable = r.isUnportable || isUncommonEncoding(encoding)
	if !slices.Contains(r.encodings, encoding) {
		r.encodings = append(r.encodings, encoding)
	}
}

const plainDictionary = format.PlainDictionary //nolint:staticcheck // deprecated, but most files still use it

func isUncommonEncoding(e format.Encoding) bool {
	return e != format.Plain && e != plainDictionary && e != format.RLEDictionary && e != format.RLE
}
