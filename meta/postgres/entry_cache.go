package postgres

import (
	"bytes"
	"slices"
	"sort"
	"sync"
)

type entry struct{ Key, Value []byte }

// window is all the entries in [from, to). A nil to is past all keys.
type window struct {
	from, to []byte
	entries  []entry
}

// isBelow reports whether a key comes before the end of a range, where nil is past all keys.
func isBelow(key, end []byte) bool { return end == nil || bytes.Compare(key, end) < 0 }

func successor(key []byte) []byte { return slices.Concat(key, []byte{0}) }

// position returns the index of the first entry at or after a key.
func (w window) position(key []byte) int {
	i, _ := slices.BinarySearchFunc(w.entries, key, func(e entry, key []byte) int { return bytes.Compare(e.Key, key) })
	return i
}

// within returns the part of a window from a key in it, up to another.
func (w window) within(from, to []byte) window {
	if to != nil && isBelow(to, w.to) {
		w.to, w.entries = to, w.entries[:w.position(to)]
	}
	return window{from, w.to, w.entries[w.position(from):]}
}

// entryCache holds the ranges of entries that transactions have read as of one update, so that they are asked for only once.
//
// It also decides when to read ahead. Code above the kv.Store reads an entry at a time, such as each commit of a range or the
// lookup entries of each file. Such keys share their first byte, which is their kind, and lie close together. So after a few misses
// of one kind, a request brings the neighbours on both sides too, and more of them the more entries of that kind are read.
type entryCache struct {
	update int64 // the id of the newest update

	mutex        sync.Mutex
	windows      []window // ascending and disjoint
	bytes        int
	hits, misses [256]int // by kind
}

const (
	maxCachedBytes                  = 16 << 20
	exactMisses                     = 2
	leastNeighbours, mostNeighbours = 16, 1024
)

// cacheAt returns the cache of the state after an update. The store keeps only the cache that was asked for last.
func (s *Store) cacheAt(update int64) *entryCache {
	c := s.cache.Load()
	if c == nil || c.update != update {
		c = &entryCache{update: update}
		s.cache.Store(c)
	}
	return c
}

// after returns the index of the first window that ends after a key.
func (c *entryCache) after(key []byte) int {
	return sort.Search(len(c.windows), func(i int) bool { return isBelow(key, c.windows[i].to) })
}

// find returns the window that a key lies in. If there is none, it returns how many neighbours to fetch on each side.
func (c *entryCache) find(key []byte) (_ window, found bool, neighbours int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var kind byte
	if len(key) > 0 {
		kind = key[0]
	}
	if i := c.after(key); i < len(c.windows) && bytes.Compare(c.windows[i].from, key) <= 0 {
		if c.misses[kind] > exactMisses {
			c.hits[kind]++
		}
		return c.windows[i], true, 0
	}
	if c.misses[kind]++; c.misses[kind] > exactMisses && len(key) > 0 {
		neighbours = min(leastNeighbours+4*(c.hits[kind]+c.misses[kind]), mostNeighbours)
	}
	return window{}, false, neighbours
}

// add stores a window, and cuts back the windows that it overlaps.
func (c *entryCache) add(w window) {
	const entryBytes = 100
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.bytes > maxCachedBytes {
		c.windows, c.bytes = nil, 0
	}
	c.bytes += entryBytes + len(w.from) + len(w.to)
	for _, e := range w.entries {
		c.bytes += entryBytes + len(e.Key) + len(e.Value)
	}
	first := c.after(w.from)
	end, pieces := first, []window{w}
	for ; end < len(c.windows) && isBelow(c.windows[end].from, w.to); end++ {
		old := c.windows[end]
		if bytes.Compare(old.from, w.from) < 0 {
			pieces = []window{old.within(old.from, w.from), w}
		}
		if w.to != nil && isBelow(w.to, old.to) {
			pieces = append(pieces, old.within(w.to, nil))
		}
	}
	c.windows = slices.Replace(c.windows, first, end, pieces...)
}
