package view

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
)

// openedEntry is the open file of a cache entry, with the state in which it was last verified.
type openedEntry struct {
	*os.File
	name entryName

	mutex sync.Mutex
	state fileState
}

// verify checks that the file has the bytes that the extent map was built from. It does nothing if the file is unchanged since the last check.
func (e *openedEntry) verify() error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	state := stateOf(e.File)
	if state.isKnown() && state == e.state {
		return nil
	}
	found, err := readEntry(e.File, e.name)
	if err != nil {
		return err
	}
	if found.checksum != e.name.checksum {
		return errors.New("rows that were merged again came out as other bytes; mount the lake again")
	}
	if err = found.Verify(); err == nil {
		e.state = state
	}
	return err
}

// pool returns the pool in which the entry counts while it is open, and its weight there.
func (e *openedEntry) pool() (_ *localfs.Pool, weight int64) {
	var stat unix.Stat_t
	if unix.Fstat(int(e.Fd()), &stat) == nil && stat.Nlink == 0 {
		return uncachedEntries, max(stat.Size, leastUncachedBytes)
	}
	return descriptors(), 1
}

// useEntry returns a verified cache entry. An entry that was damaged after it was opened is written again.
func (r *Reader) useEntry(i int) (use localfs.Use[*openedEntry], err error) {
	open := func() (*openedEntry, *localfs.Pool, int64, error) {
		entry, err := r.openEntry(r.extentMap.entries[i])
		if err != nil {
			return nil, nil, 0, err
		}
		pool, weight := entry.pool()
		return entry, pool, weight, nil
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

// descriptors bounds the stored objects and cache entries that all Readers hold open. It leaves most of the process's limit to other work.
var descriptors = sync.OnceValue(func() *localfs.Pool {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // the usual limit will do
	return &localfs.Pool{Capacity: int64(min(limit.Cur/4, 1024))}
})

// uncachedEntries bounds the bytes of the open entries that the cache had no room for. They take disk or memory until they are closed.
var uncachedEntries = &localfs.Pool{Capacity: 192 << 20}

// leastUncachedBytes is the least weight of an uncached entry, which bounds their number.
const leastUncachedBytes = 4 << 20
