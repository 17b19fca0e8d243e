package view

import (
	"os"
	"runtime/debug"
	"unsafe"

	"golang.org/x/sys/unix"

	"lakefs-mount/parquetio"
)

// fileState tells a local file from every other, and from itself before a change. Whoever
// writes to a file can put its mtime back, but not its ctime. The zero value is that of no file.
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

// matches reports whether a file, which may be nil, is in the state.
func (s fileState) matches(file *os.File) bool { return s.isKnown() && s == stateOf(file) }

// isMostlyInMemory reports whether reading some regions of a file would take little from the disk.
// The kernel tells only those who own a file or may write it, and says yes to others.
func isMostlyInMemory(file *os.File, size int64, regions []*parquetio.ChecksumRange) bool {
	const littleBytes = 2 << 20
	if size <= littleBytes || len(regions) == 0 {
		return true
	}
	pageBytes := int64(os.Getpagesize())
	pages, err := residentPages(file, size)
	if err != nil {
		return true
	}
	var all, missing int64
	for _, r := range regions {
		for _, page := range pages[r.Offset/pageBytes : r.End()/pageBytes] {
			missing += int64(^page&1) * pageBytes
		}
		all += r.Size
	}
	return missing <= max(littleBytes, all/8)
}

// verifyMapped hashes some ascending regions where the kernel has them, which is a third cheaper than
// reading them. Whatever it cannot map or finds damaged stays unverified, for a read to report.
func verifyMapped(file *os.File, regions []*parquetio.ChecksumRange) {
	const leastBytes, mostBytes = 256 << 10, 32 << 20 // a mapping has a fixed cost, and counts as the process's memory
	start := regions[0].Offset - regions[0].Offset%int64(os.Getpagesize())
	size := regions[len(regions)-1].End() - start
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
	for _, r := range regions {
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
