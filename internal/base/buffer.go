package base

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	leastBytes = 16 << 10
	mostBytes  = 16 << 20
)

// pools recycles large buffers. A new buffer costs about as much as decoding into it: it is
// cleared, faulted in, and brings the next garbage collection nearer. There are four size classes for each power of two.
var pools [4 * 25]sync.Pool

// classOf returns the largest class whose buffers have at most n bytes.
func classOf(n int) int {
	shift := bits.Len(uint(n)) - 3
	return 4*shift + n>>shift - 4
}

func bytesOf(class int) int { return (4 + class%4) << (class / 4) }

// GetBuffer returns n bytes with arbitrary contents.
func GetBuffer(n int) []byte {
	if n <= leastBytes || n > mostBytes {
		return make([]byte, n)
	}
	class := classOf(n-1) + 1
	if buffer, found := pools[class].Get().(*[]byte); found {
		return (*buffer)[:n]
	}
	buffer := make([]byte, n, bytesOf(class))
	if n >= hugePageBytes/8 && usesHugePages.Load() {
		adviseHugePages(buffer[:cap(buffer)])
	}
	// One call maps the pages at half the cost of their faults. It fails harmlessly before Linux 5.14, or if they are not aligned.
	_ = unix.Madvise(buffer, unix.MADV_POPULATE_WRITE)
	return buffer
}

var usesHugePages atomic.Bool

// UseHugePages has large buffers backed by huge pages from now on. The kernel pins a buffer's pages for each reply of a mount,
// so that saves a mount an eighth of its time, for some 25 MB. A command gains nothing.
func UseHugePages() { usesHugePages.Store(true) }

const hugePageBytes = 2 << 20

// adviseHugePages covers the whole huge pages that a buffer lies in. The rest of them is heap too, and soon holds the next buffers.
func adviseHugePages(buffer []byte) {
	address := uintptr(unsafe.Pointer(unsafe.SliceData(buffer)))
	start, end := address&^(hugePageBytes-1), (address+uintptr(len(buffer))+hugePageBytes-1)&^(hugePageBytes-1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_HUGEPAGE) // only advice
}

// PutBuffer recycles a buffer, to which the caller must hold the only reference. A buffer that is never put back is collected as usual.
func PutBuffer(buffer []byte) {
	if spoil(buffer); cap(buffer) > leastBytes && cap(buffer) <= mostBytes {
		pooled := buffer // so that the argument does not escape, which would allocate for small buffers too
		pools[classOf(cap(buffer))].Put(&pooled)
	}
}

// ResizeBuffer returns n bytes with arbitrary contents. It reuses or recycles the given buffer.
func ResizeBuffer(buffer []byte, n int) []byte {
	if n <= cap(buffer) {
		return buffer[:n]
	}
	PutBuffer(buffer)
	return GetBuffer(n)
}
