package view

import (
	"os"
	"runtime/debug"
	"unsafe"

	"golang.org/x/sys/unix"

	"lakefs-mount/parquetio"
)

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
	pageBytes := int64(os.Getpagesize())
	pages, err := residentPages(file, size)
	if err != nil {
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

// residentPages returns a byte for each page of a file, whose lowest bit is set if the kernel has it cached.
func residentPages(file *os.File, size int64) ([]byte, error) {
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_NONE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Munmap(mapped) }()
	pages := make([]byte, len(mapped)/os.Getpagesize()+1)
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(len(mapped)), uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
		return nil, errno
	}
	return pages, nil
}
