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

// regionsWithPageCRCs goes by a foreign file's first page, as a writer gives a CRC to all its pages or to none.
func (f *File) regionsWithPageCRCs() (regions []*ChecksumRange, _ error) {
	chunks := f.chunkRegions()
	slices.SortFunc(chunks, func(a, b *ChecksumRange) int { return cmp.Compare(a.Offset, b.Offset) })
	for _, r := range chunks {
		if r.Size > 0 && (len(regions) == 0 || regions[len(regions)-1].End() <= r.Offset) {
			regions = append(regions, r)
		}
	}
	if len(regions) == 0 {
		return nil, nil
	}
	first, err := regions[0].pageAt(f.readAt, regions[0].Offset)
	if first.crc == 0 {
		return nil, err
	}
	return regions, nil
}

// pageBody is the bytes that follow a page's header. Its crc is 0 if it has none.
type pageBody struct {
	start, end int64
	crc        uint32
}

// pageAt returns the zero value where the chunk has no header that it can follow. That is left
// to the file's reader, since some writers misstate the bounds of a chunk, and some readers allow for it.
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
