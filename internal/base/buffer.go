package base

import (
	"math/bits"
	"sync"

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
	// One call maps the pages at half the cost of their faults. It fails harmlessly before Linux 5.14, or if they are not aligned.
	_ = unix.Madvise(buffer, unix.MADV_POPULATE_WRITE)
	return buffer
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
