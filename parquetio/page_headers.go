package parquetio

import (
	"cmp"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/base"
)

// rangesWithPageCRCs returns the chunks of an external file if its pages have CRCs. It looks only at the first page, because a
// writer gives a CRC to all pages or to none.
func (f *File) rangesWithPageCRCs() (ranges []*ChecksumRange, _ error) {
	chunks := f.chunkRanges()
	slices.SortFunc(chunks, func(a, b *ChecksumRange) int { return cmp.Compare(a.Offset, b.Offset) })
	for _, r := range chunks {
		if r.Size > 0 && (len(ranges) == 0 || ranges[len(ranges)-1].End() <= r.Offset) {
			ranges = append(ranges, r)
		}
	}
	if len(ranges) == 0 {
		return nil, nil
	}
	first, err := ranges[0].pageAt(f.readAt, ranges[0].Offset)
	if first.crc == 0 {
		return nil, err
	}
	return ranges, nil
}

// pageBody locates the bytes that follow a page's header. crc is 0 if the page has no CRC.
type pageBody struct {
	start, end int64
	crc        uint32
}

// pageAt reads the page header at an offset, and returns the zero value if there is no valid header. That is not reported as
// damage, because some writers misstate the bounds of a chunk and some readers allow for it.
func (r *ChecksumRange) pageAt(read func([]byte, int64) error, offset int64) (pageBody, error) {
	const shortHeaderBytes, longHeaderBytes = 256, 1 << 20
	for want := int64(shortHeaderBytes); ; want *= 16 {
		var header format.PageHeader
		window := make([]byte, min(want, r.End()-offset))
		if err := read(window, offset); err != nil {
			return pageBody{}, err
		}
		length, err := decodeThrift(window, &header)
		if errors.Is(err, io.ErrUnexpectedEOF) && want < min(longHeaderBytes, r.End()-offset) {
			continue
		}
		start, size := offset+int64(length), int64(header.CompressedPageSize)
		if isPage := err == nil && size >= 0 && size <= r.End()-start; !isPage {
			return pageBody{}, nil
		}
		return pageBody{start, start + size, uint32(header.CRC)}, nil
	}
}

func (r *ChecksumRange) verifyPages(read func([]byte, int64) error) error {
	const stepBytes = 256 << 10
	buffer := base.GetBuffer(int(min(r.Size, stepBytes)))
	defer base.PutBuffer(buffer)
	for offset := r.Offset; offset < r.End(); {
		page, err := r.pageAt(read, offset)
		if page.end <= offset {
			return err
		}
		var crc uint32
		for at := page.start; at < page.end && page.crc != 0; at += stepBytes {
			step := buffer[:min(stepBytes, page.end-at)]
			if err := read(step, at); err != nil {
				return err
			}
			crc = crc32.Update(crc, crc32.IEEETable, step)
		}
		if offset = page.end; crc != page.crc {
			return r.mismatch()
		}
	}
	return nil
}

// IsComplete reports whether the first size bytes are a complete Parquet file, so that its writer has no more to add. It does
// not check the values. A footer alone is no proof: a binary value can hold another Parquet file, and a write can end where
// that inner file ends. So the last chunk must also lie where the footer says.
func IsComplete(r io.ReaderAt, size int64) bool {
	f := &File{reader: r}
	footer, err := f.readFooter(size)
	if err == nil {
		_, err = decodeThrift(footer, &f.footer)
	}
	if err != nil {
		return false
	}
	var last *format.ColumnMetaData
	for _, group := range f.footer.RowGroups {
		if n := len(group.Columns); n > 0 && (last == nil || group.NumRows > 0) {
			last = &group.Columns[n-1].MetaData
		}
	}
	if last == nil || last.TotalCompressedSize == 0 {
		return f.footerStart == int64(len(magic))
	}
	// A chunk with no rows may have a dictionary and no other page.
	start, length := cmp.Or(chunkStart(last), last.DictionaryPageOffset), last.TotalCompressedSize
	if start < int64(len(magic)) || length < 0 || length > f.footerStart-start {
		return false
	}
	for chunk := (&ChecksumRange{Offset: start, Size: length}); start < chunk.End(); {
		page, _ := chunk.pageAt(f.readAt, start)
		if page.end <= start {
			return false
		}
		start = page.end
	}
	return true
}
