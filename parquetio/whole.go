package parquetio

import (
	"cmp"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

// IsComplete reports whether the first size bytes are a Parquet file from end to end, so that its writer
// has no more to add. It says nothing of the values. A footer alone does not show that: a binary
// value can hold another Parquet file, and a write can end where that one does.
func IsComplete(r io.ReaderAt, size int64) bool {
	f := &File{reader: r}
	footer, err := f.readFooter(size)
	if err != nil {
		return false
	}
	if _, err := decodeThrift(footer, &f.footer); err != nil {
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
	return f.pagesFill(cmp.Or(chunkStart(last), last.DictionaryPageOffset), last.TotalCompressedSize)
}

// pagesFill reports whether a part of the file is exactly a run of pages.
func (f *File) pagesFill(start, size int64) bool {
	const longHeaderBytes = 16 << 10
	if start < int64(len(magic)) || size < 0 || size > f.footerStart-start {
		return false
	}
	window := make([]byte, longHeaderBytes)
	for size > 0 {
		var header format.PageHeader
		window = window[:min(size, longHeaderBytes)]
		if f.readAt(window, start) != nil {
			return false
		}
		length, err := decodeThrift(window, &header)
		if err != nil || header.CompressedPageSize < 0 {
			return false
		}
		page := int64(length) + int64(header.CompressedPageSize)
		start, size = start+page, size-page
	}
	return size == 0
}
