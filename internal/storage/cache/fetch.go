package cache

import (
	"errors"
	"slices"
)

// In blocks. A reader is read ahead of by as much as it has read in a row, once that is more than most column chunks hold.
const (
	leastRun      = 4 << 20 / blockBytes
	leastFirstRun = 1 << 20 / blockBytes // from the start of the file, where a copy begins
	mostAhead     = 64 << 20 / blockBytes
	mostInRequest = 8 << 20 / blockBytes
)

// aheadSlots bounds the process's requests for what nobody waits for yet.
var aheadSlots = make(chan struct{}, 16)

var errNoRoom = errors.New("the cache cannot be written to")

// fetch is one request for some blocks in a row.
type fetch struct {
	*mirror
	first, end int
	next       int64 // the offset that it has come to
	err        error // under the mirror's mutex
}

// holds reports whether the file has some bytes. If so, they count as read.
func (m *mirror) holds(offset, size int64) bool {
	first, end := int(offset/blockBytes), blocksIn(offset+size)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if slices.Contains(m.has[first:end], false) {
		return false
	}
	m.request(first, end)
	return true
}

// request starts to fetch some blocks, and those that are likely to follow. It returns what brings each, or nil if all are there.
func (m *mirror) request(first, end int) (awaited []*fetch) {
	if m.firstUnclaimed(first, end) < end {
		m.shareMarks()
	}
	for from := m.firstUnclaimed(first, end); from < end; from = m.firstUnclaimed(from, end) {
		m.start(from, end, func() {})
	}
	m.readAhead(first, end)
	if slices.Contains(m.has[first:end], false) {
		awaited = slices.Clone(m.coming[first:end])
	}
	return awaited
}

// readAhead knows no readers, only the blocks that have been asked for, so any number may go through the file at once.
func (m *mirror) readAhead(first, end int) {
	run := 0
	for run < min(first, mostAhead) && m.asked[first-run-1] {
		run++
	}
	for block := first; block < end; block++ {
		m.asked[block] = true
	}
	if run < leastRun && (run < first || run < leastFirstRun) {
		return
	}
	limit := min(end+run, len(m.has))
	for from := m.firstUnclaimed(end, limit); from < limit; from = m.firstUnclaimed(from, limit) {
		if limit-from < min(run/2, mostInRequest) && limit < len(m.has) { // too little to be worth a request
			return
		}
		select {
		case aheadSlots <- struct{}{}:
			m.start(from, limit, func() { <-aheadSlots })
		default:
			return
		}
	}
}

func (m *mirror) isClaimed(block int) bool { return m.has[block] || m.coming[block] != nil }

// firstUnclaimed returns the first of some blocks that is neither there nor on its way, or end.
func (m *mirror) firstUnclaimed(block, end int) int {
	for block < end && m.isClaimed(block) {
		block++
	}
	return block
}

// start fetches the unclaimed blocks from one on, as far as a request or a limit goes.
func (m *mirror) start(first, limit int, done func()) {
	f := &fetch{mirror: m, first: first, end: first, next: int64(first) * blockBytes}
	for ; f.end < min(limit, first+mostInRequest) && !m.isClaimed(f.end); f.end++ {
		m.coming[f.end] = f
	}
	m.fetches.Go(func() {
		defer done()
		err := m.origin.Fetch(m.ctx, f, f.next, min(int64(f.end)*blockBytes, m.size)-f.next)
		m.mutex.Lock()
		defer m.mutex.Unlock()
		if f.err = err; err != nil {
			m.shareMarks()
		}
		clear(m.coming[f.first:f.end])
		m.announce()
	})
}

// Write stores what has come, and wakes those who wait for it.
func (f *fetch) Write(data []byte) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	if _, err := f.file.WriteAt(data, f.next); err != nil {
		return 0, errNoRoom
	}
	f.cache.grown(f.dir, int64(len(data)))
	f.mutex.Lock()
	defer f.mutex.Unlock()
	block := int(f.next / blockBytes)
	for f.next += int64(len(data)); block < f.end && min(int64(block+1)*blockBytes, f.size) <= f.next; block++ {
		f.has[block] = true
	}
	if block == f.end { // before its reader goes on, who may be about to open it again
		f.shareMarks()
	}
	f.announce()
	return len(data), nil
}

func (m *mirror) announce() {
	close(m.changed)
	m.changed = make(chan struct{})
}

// grown evicts for the bytes that a mirror has gained.
func (c *Cache) grown(dir string, size int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.guessRoom()
	c.makeRoom(dir, size)
}
