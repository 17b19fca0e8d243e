package keyindex

import (
	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
)

// mostAheadBytes limits the window of a readAhead.
const mostAheadBytes = 512 << 10

// readAhead is the object of a run, whose leaves a cursor wants in ascending order. A read of one block costs about as much as four
// blocks in a large read. So the window grows while the cursor uses a quarter of it, and shrinks otherwise. At its largest, the
// next window is read on another core.
type readAhead struct {
	storage.Object
	window window
	used   int64       // the bytes of the window that the cursor has wanted
	next   chan window // nil unless a read is under way
	spare  []byte
}

// window is a range of an object. It is short if the object ends there, or could not be read.
type window struct {
	offset int64
	data   []byte
}

func (w *window) end() int64 { return w.offset + int64(len(w.data)) }

// block returns a block's bytes, or nil if the window does not have them all.
func (w *window) block(at link) []byte {
	if at.offset < w.offset || at.offset+at.size > w.end() {
		return nil
	}
	return w.data[at.offset-w.offset:][:at.size]
}

// leaf returns the unverified bytes of a leaf, or nil if they could not be read. They are valid until the next call.
func (r *readAhead) leaf(at link) []byte {
	if data := r.window.block(at); data != nil {
		r.used += at.size
		return data
	}
	size := len(r.window.data) / 4
	if 4*r.used >= at.offset-r.window.offset {
		size = min(2*len(r.window.data), mostAheadBytes)
	}
	if r.used = at.size; r.next != nil {
		r.window, r.spare, r.next = <-r.next, r.window.data, nil
	}
	if r.window.block(at) == nil {
		r.window = r.read(at.offset, max(size, int(at.size)), r.window.data)
	}
	if size == mostAheadBytes && r.window.end() < r.Size() {
		// The windows overlap, so that the block at the edge is whole in the next.
		next, offset, memory := make(chan window, 1), r.window.end()-2*blockBytes, r.spare
		r.next, r.spare = next, nil
		go func() { next <- r.read(offset, size, memory) }()
	}
	return r.window.block(at)
}

func (r *readAhead) read(offset int64, size int, memory []byte) window {
	data := base.ResizeBuffer(memory, int(max(0, min(int64(size), r.Size()-offset))))
	n, _ := r.ReadAt(data, offset) // the cursor reads a missing block again, and reports the error
	return window{offset, data[:n]}
}

// Close waits for any read that is under way, and closes the object.
func (r *readAhead) Close() error {
	if r.next != nil {
		<-r.next
		r.next = nil
	}
	return r.Object.Close()
}
