package view

import "sync/atomic"

// readAhead is the progress of a reader that goes through a local file from its start.
type readAhead struct {
	bytesRead atomic.Int64
	end       atomic.Int64 // of the range that was last given to a goroutine
	isRunning atomic.Bool
}

// The window ahead of a reader is as large as its offset, within these bounds.
const leastAheadBytes, mostAheadBytes = 1 << 20, 16 << 20

// verifyAhead notes a read. If its reader has taken most of what comes before, it
// verifies the next window in the background, so that the disk works while the reader does.
func (s *storedReader) verifyAhead(offset, size int64) {
	a, window := &s.ahead, min(offset, mostAheadBytes)
	isSequential := a.bytesRead.Add(size) >= offset*3/4 && window >= leastAheadBytes
	if !isSequential || a.end.Load() > offset+window/2 || !a.isRunning.CompareAndSwap(false, true) {
		return
	}
	use, err := s.use() // not in the goroutine, which may run after the reader's close
	if err != nil {
		return
	}
	a.end.Store(offset + window)
	go func() {
		defer use.Release()
		// A failure ends the reading ahead. The read that reaches the damage reports it.
		if s.trustedFile(use.File, offset, window) != nil {
			a.isRunning.Store(false)
		}
	}()
}
