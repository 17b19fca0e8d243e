package view

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"sort"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
)

// checksums are the checksummed ranges that an object's footer lists.
type checksums struct {
	ranges      []*parquetio.ChecksumRange // ascending
	footerStart int64
}

func (c *checksums) Bytes() (total int) {
	for _, r := range c.ranges {
		total += r.Bytes()
	}
	return total + memoEntryBytes
}

// from returns the ranges that end after an offset.
func (c *checksums) from(offset int64) []*parquetio.ChecksumRange {
	return c.ranges[sort.Search(len(c.ranges), func(i int) bool { return c.ranges[i].End() > offset }):]
}

// rangesIn returns the ranges that the extent map takes bytes from.
func (m *extentMap) rangesIn(c *checksums) (ranges []*parquetio.ChecksumRange) {
	for _, e := range m.extents {
		for _, r := range c.from(e.offset) {
			if e.from != fromObject || r.Offset >= e.offset+e.size {
				break
			}
			ranges = append(ranges, r)
		}
	}
	return ranges
}

// verifyRanges verifies ranges of a local file on all cores.
func verifyRanges(file *os.File, ranges []*parquetio.ChecksumRange) error {
	const runBytes = 4 << 20
	verifying, failed := errgroup.WithContext(context.Background())
	verifying.SetLimit(runtime.GOMAXPROCS(0))
	for len(ranges) > 0 && failed.Err() == nil {
		n := 0
		for size := int64(0); n < len(ranges) && size < runBytes; n++ {
			size += ranges[n].Size
		}
		run := ranges[:n]
		ranges = ranges[n:]
		verifying.Go(func() (err error) {
			verifyMapped(file, run)
			for i := 0; i < len(run) && err == nil; i++ {
				err = run[i].Verify(file)
			}
			return err
		})
	}
	return verifying.Wait()
}

// verify checks every range that overlaps some bytes of a local file.
func (c *checksums) verify(file *os.File, offset, size int64) (err error) {
	for rest := c.from(offset); len(rest) > 0 && rest[0].Offset < offset+size && err == nil; rest = rest[1:] {
		err = rest[0].Verify(file)
	}
	return err
}

// read fills a buffer, and verifies the bytes that a range covers. Only an external file has bytes outside all ranges.
func (c *checksums) read(object storage.Object, buffer []byte, offset int64) (err error) {
	for len(buffer) > 0 && err == nil {
		size := int64(len(buffer))
		switch rest := c.from(offset); {
		case len(rest) == 0:
			err = readFull(object, buffer, offset)
		case rest[0].Offset > offset:
			size = min(size, rest[0].Offset-offset)
			err = readFull(object, buffer[:size], offset)
		default:
			size = min(size, rest[0].End()-offset)
			err = rest[0].ReadAt(object, buffer[:size], offset)
		}
		buffer, offset = buffer[size:], offset+size
	}
	return err
}

func readFull(from io.ReaderAt, buffer []byte, offset int64) error {
	switch n, err := from.ReadAt(buffer, offset); {
	case n == len(buffer):
		return nil
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	default:
		return err
	}
}
