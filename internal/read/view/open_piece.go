package view

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
)

// openedEntry is the file of a piece, and the state in which it was last verified.
type openedEntry struct {
	*os.File
	name entryName

	mutex sync.Mutex
	state fileState
}

// verify checks that the file has the very bytes that a layout was made with, unless it has not changed since the last time.
func (p *openedEntry) verify() error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	state := stateOf(p.File)
	if state.isKnown() && state == p.state {
		return nil
	}
	found, err := readEntry(p.File, p.name)
	if err != nil {
		return err
	}
	if found.checksum != p.name.checksum {
		return errors.New("rows that were merged again came out as other bytes; mount the lake again")
	}
	if err = found.Verify(); err == nil {
		p.state = state
	}
	return err
}

// pool returns where the piece counts while it is open, and for how much.
func (p *openedEntry) pool() (_ *localfs.Pool, weight int64) {
	var stat unix.Stat_t
	if unix.Fstat(int(p.Fd()), &stat) == nil && stat.Nlink == 0 {
		return uncachedEntries, max(stat.Size, leastUncachedBytes)
	}
	return descriptors(), 1
}

// useEntry returns a verified piece. One that has been damaged since it was opened is made again.
func (r *Reader) useEntry(i int) (use localfs.Use[*openedEntry], err error) {
	open := func() (*openedEntry, *localfs.Pool, int64, error) {
		piece, err := r.openEntry(r.extentMap.entries[i])
		if err != nil {
			return nil, nil, 0, err
		}
		pool, weight := piece.pool()
		return piece, pool, weight, nil
	}
	for range 2 {
		if use, err = r.entries[i].Use(open); err != nil {
			break
		} else if err = use.File.verify(); err == nil {
			break
		}
		use.Retire()
		use.Release()
	}
	return use, err
}
