package view

import (
	"context"
	"os"
	"sync"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
)

// mergedReader reads the merged chunks of an open served file.
//
// A reader with many threads may be in the middle of more chunks than memory holds, and each of its reads would then merge a whole
// chunk. So a chunk that one reader has had merged several times goes to a temporary file, at its offset in the served file.
type mergedReader struct {
	ctx       context.Context
	cache     *Cache
	extentMap *extentMap
	stored    *storedReader // nil for a pack

	mutex        sync.Mutex
	merges       map[*mergedChunk]int // or isSpilled
	scratch      *os.File
	spilledBytes int64
}

const spillingMerge, isSpilled = 3, -1

// lend returns a range of a merged extent, which stays valid until done is called. It returns no data if the chunk is in the temporary file.
func (r *mergedReader) lend(e *extent, offset, size int64) (data []byte, done func(), err error) {
	c := e.merged
	if r.spillOf(c) != nil {
		return nil, nil, nil
	}
	held, err := r.cache.hold(c.key(), func() ([]byte, error) { return r.merge(e) })
	if err != nil {
		return nil, nil, err
	}
	if !c.wasRead.Swap(true) {
		r.extentMap.unreadBytes.Add(-c.size)
	}
	// Most chunks are read once. A slot is kept only from its second reading on.
	isSpent := r.cache.noteRead(held, int(offset), int(size)) && c.measurement == nil && !c.wasReadWhole.Swap(true)
	return held.data[offset : offset+size], func() { r.cache.release(held, isSpent) }, nil
}

func (r *mergedReader) read(e *extent, buffer []byte, offset int64) error {
	data, done, err := r.lend(e, offset, int64(len(buffer)))
	if err != nil {
		return err
	} else if data == nil {
		return readFull(r.spillOf(e.merged), buffer, e.start+offset)
	}
	copy(buffer, data)
	done()
	return nil
}

func (r *mergedReader) merge(e *extent) ([]byte, error) {
	var object storage.Object
	if r.stored != nil {
		use, err := r.stored.use()
		if err != nil {
			return nil, err
		}
		defer use.Release()
		object = use.File
	}
	data, err := e.merged.merge(r.ctx, object)
	if err == nil {
		r.noteMerge(e, data)
	}
	return data, err
}

// noteMerge counts a merge, and spills the chunk if that is due. If the disk refuses it, the chunk is merged again as before.
func (r *mergedReader) noteMerge(e *extent, data []byte) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.merges == nil {
		r.merges = map[*mergedChunk]int{}
	}
	if r.merges[e.merged] == isSpilled {
		return
	} else if r.merges[e.merged]++; r.merges[e.merged] != spillingMerge || r.spilledBytes+e.size > r.cache.Files.Load().Limit() {
		return
	}
	var err error
	if r.scratch == nil {
		r.scratch, err = localfs.Scratch(r.cache.scratchDir())
	}
	if err == nil {
		_, err = r.scratch.WriteAt(data, e.start)
	}
	if err == nil {
		r.merges[e.merged], r.spilledBytes = isSpilled, r.spilledBytes+e.size
	}
}

// spillOf returns the temporary file if it holds a chunk.
func (r *mergedReader) spillOf(c *mergedChunk) *os.File {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.merges[c] != isSpilled {
		return nil
	}
	return r.scratch
}

func (r *mergedReader) close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.scratch != nil {
		_ = r.scratch.Close() // it has no name, and nothing in it is needed again
	}
}
