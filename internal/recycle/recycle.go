// Package recycle passes large buffers from one use to the next. A new one costs about as
// much as decoding into it: it is cleared, faulted in, and brings on a collection.
//
// Whoever puts a buffer back must hold the only reference to it. One that is never put back is just garbage.
package recycle

import (
	"math/bits"
	"sync"
)

const (
	leastBytes = 16 << 10
	mostBytes  = 16 << 20
)

// pools holds buffers by class. There are four classes for each power of two.
var pools [4 * 25]sync.Pool

// classOf returns the largest class whose buffers have at most n bytes.
func classOf(n int) int {
	shift := bits.Len(uint(n)) - 3
	return 4*shift + n>>shift - 4
}

func bytesOf(class int) int { return (4 + class%4) << (class / 4) }

// Get returns n bytes with arbitrary contents.
func Get(n int) []byte {
	if n <= leastBytes || n > mostBytes {
		return make([]byte, n)
	}
	class := classOf(n-1) + 1
	if buffer, found := pools[class].Get().(*[]byte); found {
		return (*buffer)[:n]
	}
	return make([]byte, n, bytesOf(class))
}

// Put takes back a buffer.
func Put(buffer []byte) {
	if spoil(buffer); cap(buffer) > leastBytes && cap(buffer) <= mostBytes {
		pools[classOf(cap(buffer))].Put(&buffer)
	}
}

// Resize returns n bytes with arbitrary contents, in place of a buffer.
func Resize(buffer []byte, n int) []byte {
	if n <= cap(buffer) {
		return buffer[:n]
	}
	Put(buffer)
	return Get(n)
}
