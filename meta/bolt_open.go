package meta

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
)

// fileState tells one file from another, and one commit from the next.
type fileState struct {
	device, inode uint64
	size          int64
	revision      uint64
}

// readState reads bbolt's two meta pages. Every commit ends by rewriting the older one.
func readState(fd int, pages *[2 * pageBytes]byte) (fileState, error) {
	var stat unix.Stat_t
	_, err := unix.Pread(fd, pages[:], 0)
	if err == nil {
		err = unix.Fstat(fd, &stat)
	}
	return fileState{stat.Dev, stat.Ino, stat.Size, xxh3.Hash(pages[:])}, err
}

func (s *BoltStore) readState(pages *[2 * pageBytes]byte) (state fileState, err error) {
	fd, err := unix.Open(s.path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		state, err = readState(fd, pages)
		_ = unix.Close(fd)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return state, fmt.Errorf("%w: %s: %w", errDamaged, s.path, err)
	} else if err != nil {
		return state, fmt.Errorf("cannot read the lake's metadata, %s: %w", s.path, err)
	}
	return state, nil
}

// handle is the open file. What bbolt has cached is valid only while the file is in the recorded state.
type handle struct {
	db    *bbolt.DB
	file  *os.File
	state fileState
	since time.Time
}

func (h *handle) open(path string, root root, writable bool) (err error) {
	h.db, err = bbolt.Open(path, 0, &bbolt.Options{
		ReadOnly: !writable, NoStatistics: true,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			if h.file, err = os.OpenFile(name, flag, mode); err != nil {
				return nil, err
			}
			return h.file, root.checkFile(h.file, writable) // bbolt closes it after an error
		},
	})
	if err != nil {
		return fmt.Errorf("cannot open the lake's metadata, %s: %w", path, err)
	}
	h.unlock()
	return nil
}

// unlock releases bbolt's own lock, since the store's lock protects the file.
func (h *handle) unlock() { localfs.Unlock(h.file) }

func (h *handle) close() {
	switch {
	case h == nil:
	case h.db != nil:
		_ = h.db.Close() // a commit has synced by now
	case h.file != nil: // bbolt.Open may have panicked
		h.unlock()
		_ = h.file.Close()
	}
}

// idleHandle keeps the last handle for a moment, since opening and mapping the file takes longer than most transactions.
type idleHandle struct {
	mutex  sync.Mutex
	handle *handle
	timer  *time.Timer
}

// idleTime is how long a handle is kept. It also bounds how long a handle is reused, since its mapped pages count as the process's memory.
const idleTime = 50 * time.Millisecond

// swap keeps h, and returns the previous handle or nil.
func (s *idleHandle) swap(h *handle) *handle {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case h == nil:
	case s.timer == nil:
		s.timer = time.AfterFunc(idleTime, s.close)
	default:
		s.timer.Reset(idleTime)
	}
	h, s.handle = s.handle, h
	return h
}

func (s *idleHandle) close() { s.swap(nil).close() }

// take returns the kept handle if it matches the file's state, or else a handle that has yet to be opened.
func (s *idleHandle) take(state fileState, writable bool) *handle {
	h := s.swap(nil)
	if h != nil && h.state == state && time.Since(h.since) < idleTime && (!writable || !h.db.IsReadOnly()) {
		return h
	}
	h.close()
	return &handle{state: state, since: time.Now()}
}
