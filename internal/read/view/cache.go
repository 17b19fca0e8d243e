package view

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/singleflight"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/parquetio"
)

// Cache holds what has been worked out about the served files of all the tables of a lake.
//
// Merged chunks stay in memory only, and not for long. Filling a slot again costs less than writing it to a disk, and the kernel
// caches the pages of a file that is read again and again.
type Cache struct {
	// Files is the cache on disk. It must be set, and may be replaced at any time.
	Files *atomic.Pointer[cache.Cache]

	extentMaps   base.Memo[uint64, *extentMap] // by ServedFile.ID
	layingOut    singleflight.Group
	measurements base.Memo[xxh3.Uint128, *measurement]

	mutex     sync.Mutex
	held      map[any]*heldChunk // by key
	idle      list.List          // of the *heldChunk without users, the least recently used first
	heldBytes int
}

// maxHeldBytes bounds the merged chunks in memory, apart from those in use and the last one.
const maxHeldBytes = 96 << 20

// heldChunk is the bytes of a merged chunk. The cache's mutex guards it, except for data and err.
type heldChunk struct {
	key   any
	ready chan struct{} // closed once data or err is set
	data  []byte
	err   error

	users     int
	element   *list.Element // while it is idle
	bytesRead int
	sawEnd    bool
	isSpent   bool // it is dropped after its last use
}

// key is the same for chunks that share their bytes.
func (c *mergedChunk) key() any {
	if c.measurement != nil {
		return c.measurement
	}
	return c
}

// scratchDir returns the folder for temporary files, or "" for the system's.
func (c *Cache) scratchDir() string {
	dir, _ := c.Files.Load().Dir()
	return dir
}

// keep remembers the measurement of some bytes, and holds them for their first reader. It does not wait for a reader that is
// merging the same chunk, which may in turn be waiting for the caller's share of the budget.
func (c *Cache) keep(identity xxh3.Uint128, outline parquetio.Outline, data []byte) *measurement {
	m, _ := c.measurements.Get(0, identity, func() (*measurement, error) { return &measurement{outline, int64(len(data)), xxh3.Hash(data)}, nil })
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.held[m] == nil {
		held := c.add(m)
		held.data, c.heldBytes = data, c.heldBytes+cap(data)
		close(held.ready)
		c.setIdle(held)
	}
	return m
}

// add returns a new chunk, which is not ready.
func (c *Cache) add(key any) *heldChunk {
	if c.held == nil {
		c.held = map[any]*heldChunk{}
	}
	c.held[key] = &heldChunk{key: key, ready: make(chan struct{})}
	return c.held[key]
}

// hold returns a chunk's bytes, which stay valid until release. If they are not in memory, merge makes them while other callers wait.
func (c *Cache) hold(key any, merge func() ([]byte, error)) (*heldChunk, error) {
	c.mutex.Lock()
	held, isHeld := c.held[key]
	if !isHeld {
		held = c.add(key)
	} else if held.users == 0 {
		c.idle.Remove(held.element)
	}
	held.users++
	c.mutex.Unlock()

	if !isHeld {
		data, err := merge()
		c.mutex.Lock()
		if held.err = err; err == nil {
			held.data, c.heldBytes = data, c.heldBytes+cap(data)
		} else {
			delete(c.held, key) // the next caller tries again
		}
		c.mutex.Unlock()
		close(held.ready)
	}
	<-held.ready
	return held, held.err
}

// noteRead counts a read of a held chunk, and reports whether the reads since it was merged have now covered it.
func (c *Cache) noteRead(held *heldChunk, offset, size int) (isCovered bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	held.bytesRead, held.sawEnd = held.bytesRead+size, held.sawEnd || offset+size == len(held.data)
	return held.sawEnd && held.bytesRead >= len(held.data)
}

// release ends a use. A chunk that isSpent is dropped at once, so that the next merge reuses memory that the processor has cached.
func (c *Cache) release(held *heldChunk, isSpent bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	held.users, held.isSpent = held.users-1, held.isSpent || isSpent
	if held.users == 0 && held.isSpent {
		c.drop(held)
	} else if held.users == 0 {
		c.setIdle(held)
	}
}

// setIdle lists a chunk that has no users, and drops the oldest such chunks if too many bytes are held.
func (c *Cache) setIdle(held *heldChunk) {
	held.element = c.idle.PushBack(held)
	for c.heldBytes > maxHeldBytes && c.idle.Len() > 1 {
		c.drop(c.idle.Remove(c.idle.Front()).(*heldChunk))
	}
}

func (c *Cache) drop(held *heldChunk) {
	delete(c.held, held.key)
	c.heldBytes -= cap(held.data)
	base.PutBuffer(held.data)
}
