package cache

import (
	"errors"
	"slices"
)

// Read-ahead, in blocks. It starts once a reader has read more in a row than most column chunks hold, and is as long as that run.
const (
	minRun       = 4 << 20 / blockBytes
	minFirstRun  = 1 << 20 / blockBytes // from the start of the file, where a copy begins
	maxAhead     = 64 << 20 / blockBytes
	maxInRequest = 8 << 20 / blockBytes
)

// aheadSlots bounds the process's read-ahead requests.
var aheadSlots = make(chan struct{}, 16)

var errNoRoom = errors.New("the cache cannot be written to")

// fetch is one request for consecutive blocks.
type fetch struct {
	*mirror
	first, end int
	next       int64 // the offset of the next byte to arrive
	err        error // under the mirror's mutex
}

// holds reports whether the mirror has a range. If so, the range counts as read, for read-ahead.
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

// request starts fetching a range of blocks, and reads ahead. It returns the fetch of each block, or nil if all are there.
func (m *mirror) request(first, end int) (awaited []*fetch) {
	if m.firstUnrequested(first, end) < end {
		m.shareMarks()
	}
	for from := m.firstUnrequested(first, end); from < end; from = m.firstUnrequested(from, end) {
		m.start(from, end, func() {})
	}
	m.readAhead(first, end)
	if slices.Contains(m.has[first:end], false) {
		awaited = slices.Clone(m.coming[first:end])
	}
	return awaited
}

// readAhead finds runs in the blocks that have been asked for, not by reader, so any number of readers may scan the file at once.
func (m *mirror) readAhead(first, end int) {
	run := 0
	for run < min(first, maxAhead) && m.asked[first-run-1] {
		run++
	}
	for block := first; block < end; block++ {
		m.asked[block] = true
	}
	if run < minRun && (run < first || run < minFirstRun) {
		return
	}
	limit := min(end+run, len(m.has))
	for from := m.firstUnrequested(end, limit); from < limit; from = m.firstUnrequested(from, limit) {
		if limit-from < min(run/2, maxInRequest) && limit < len(m.has) { // too little to be worth a request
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

func (m *mirror) isRequested(block int) bool { return m.has[block] || m.coming[block] != nil }

// firstUnrequested returns the first block of a range that is neither there nor on its way, or end.
func (m *mirror) firstUnrequested(block, end int) int {
	for block < end && m.isRequested(block) {
		block++
	}
	return block
}

// start fetches consecutive unrequested blocks from first on, up to limit, in one request.
func (m *mirror) start(first, limit int, done func()) {
	f := &fetch{mirror: m, first: first, end: first, next: int64(first) * blockBytes}
	for ; f.end < min(limit, first+maxInRequest) && !m.isRequested(f.end); f.end++ {
		m.coming[f.end] = f
	}
	m.fetches.Go(func() {
		defer done()
		err := m.remote.fetch(m.ctx, f, f.next, min(int64(f.end)*blockBytes, m.size)-f.next)
		m.mutex.Lock()
		defer m.mutex.Unlock()
		if f.err = err; err != nil {
			m.shareMarks()
		}
		clear(m.coming[f.first:f.end])
		m.announce()
	})
}

// Write stores the bytes that have arrived, and wakes the waiting readers.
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
	if block == f.end { // before the reader goes on, since it may be about to open the mirror again
		f.shareMarks()
	}
	f.announce()
	return len(data), nil
}

func (m *mirror) announce() {
	close(m.changed)
	m.changed = make(chan struct{})
}
