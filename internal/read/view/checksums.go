package view

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"sort"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
)

// checksums are the checksummed ranges that an object's footer lists.
type checksums struct {
	ranges      []*parquetio.ChecksumRange // ascending
	footerStart int64
	bytesRead   atomic.Int64 // from a local file that was not yet wholly verified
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
			if !e.isStored || r.Offset >= e.offset+e.size {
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
	var runs [][]*parquetio.ChecksumRange
	first, size := 0, int64(0)
	for i, r := range ranges {
		if size += r.Size; size >= runBytes || i == len(ranges)-1 {
			runs, first, size = append(runs, ranges[first:i+1]), i+1, 0
		}
	}
	return base.Parallel(context.Background(), len(runs), runtime.GOMAXPROCS(0), func(_ context.Context, run int) (err error) {
		verifyMapped(file, runs[run])
		for i := 0; i < len(runs[run]) && err == nil; i++ {
			err = runs[run][i].Verify(file)
		}
		return err
	})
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

// fileState identifies a local file, and changes whenever the file does: a writer can reset the mtime, but not the ctime. The zero value means no file.
type fileState struct {
	device, inode  uint64
	size           int64
	mtime, changed unix.Timespec
}

func stateOf(file *os.File) fileState {
	var stat unix.Stat_t
	if file == nil || unix.Fstat(int(file.Fd()), &stat) != nil {
		return fileState{}
	}
	return fileState{stat.Dev, stat.Ino, stat.Size, stat.Mtim, stat.Ctim}
}

func (s fileState) isKnown() bool { return s != fileState{} }

// matches reports whether a file, which may be nil, is still in this state.
func (s fileState) matches(file *os.File) bool { return s.isKnown() && s == stateOf(file) }

// isMostlyInMemory reports whether the page cache has nearly all of some ranges of a file. The kernel tells
// the truth only to a user who owns the file or may write it, and says yes to others.
func isMostlyInMemory(file *os.File, size int64, ranges []*parquetio.ChecksumRange) bool {
	const littleBytes = 2 << 20
	if size <= littleBytes || len(ranges) == 0 {
		return true
	}
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_NONE, unix.MAP_SHARED)
	if err != nil {
		return true
	}
	defer func() { _ = unix.Munmap(mapped) }()
	pageBytes := int64(os.Getpagesize())
	pages := make([]byte, size/pageBytes+1) // the lowest bit says whether the kernel has the page cached
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(size), uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
		return true
	}
	var all, missing int64
	for _, r := range ranges {
		for _, page := range pages[r.Offset/pageBytes : r.End()/pageBytes] {
			missing += int64(^page&1) * pageBytes
		}
		all += r.Size
	}
	return missing <= max(littleBytes, all/8)
}

// verifyMapped verifies ascending ranges through a memory mapping, which is a third cheaper than reading them. A
// range that it cannot map, or finds damaged, stays unverified for a read to report.
func verifyMapped(file *os.File, ranges []*parquetio.ChecksumRange) {
	const leastBytes, mostBytes = 256 << 10, 32 << 20 // a mapping has a fixed cost, and counts as the process's memory
	start := ranges[0].Offset - ranges[0].Offset%int64(os.Getpagesize())
	size := ranges[len(ranges)-1].End() - start
	if size < leastBytes || size > mostBytes {
		return
	}
	mapped, err := unix.Mmap(int(file.Fd()), start, int(size), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		_ = recover() // the file has been cut short, or the disk has failed
		_ = unix.Munmap(mapped)
	}()
	for _, r := range ranges {
		r.VerifyBytes(mapped[r.Offset-start : r.End()-start])
	}
}
