package meta

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta/kv"
)

// The file has one bucket, whose name tells the format. So a process of an older release fails on a file that has been migrated.
const bucketName, oldBucketName = "format8", "lake"

// BoltStore is a kv.Store in a bbolt file. It locks the file for each transaction, so that many processes can use it.
// bbolt's own lock would not do: that is polled, and is held for as long as the file is open.
type BoltStore struct {
	path string
	lock localfs.RWLock // zero for a new file, which no other process uses yet
	idle idleHandle
	// views counts the running Views that have passed the gate. Only they let a nested View skip it, so a writer cannot starve.
	views atomic.Int64
}

func newBoltStore(dir string) *BoltStore {
	return &BoltStore{
		path: filepath.Join(dir, "meta.db"),
		lock: localfs.RWLock{Gate: filepath.Join(dir, "gate.lock"), Path: filepath.Join(dir, "meta.lock"), Lake: lakeOf(dir), Queue: make(chan struct{}, 1)},
	}
}

// OpenBolt returns the store in a local metadata folder.
func OpenBolt(dir string) (*BoltStore, error) { return newBoltStore(dir), refuseNetworkDisk(dir) }

// lakeOf returns the lake that has dir as its metadata folder.
func lakeOf(dir string) localfs.Lake { return localfs.Lake(filepath.Dir(dir)) }

func (s *BoltStore) beside(name string) string { return filepath.Join(filepath.Dir(s.path), name) }

// locked calls fn under the metadata's lock.
func (s *BoltStore) locked(ctx context.Context, alone bool, fn func() error) (err error) {
	if s.lock == (localfs.RWLock{}) {
		return fn()
	}
	var release func()
	joins := !alone && kv.IsMaybeNested(ctx) && s.views.Load() > 0
	if joins {
		release, err = s.lock.Join(ctx)
	} else {
		release, err = s.lock.Acquire(ctx, alone)
	}
	if err != nil {
		return err
	}
	defer release()
	if !alone && !joins {
		s.views.Add(1)
		defer s.views.Add(-1)
	}
	return fn()
}

// create makes an empty database unless one exists. A crash leaves no database, or a complete one.
func (s *BoltStore) create(ctx context.Context) error {
	return s.locked(ctx, true, func() error {
		if _, err := os.Stat(s.path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := s.rewrite(func(db *bbolt.DB) error { return writeEntries(db, nil) }); err != nil {
			return err
		}
		s.SetReserve(true)
		return nil
	})
}

// Close closes the handle that is kept between transactions.
func (s *BoltStore) Close() { s.idle.close() }

// Revision implements kv.Store. It hashes the file's first two pages, which every commit changes, and takes no lock.
func (s *BoltStore) Revision(context.Context) (uint64, error) {
	state, err := s.readState(new([2 * pageBytes]byte))
	return state.revision, err
}

// View implements kv.Store.
func (s *BoltStore) View(ctx context.Context, fn func(kv.Tx) error) error {
	return s.transact(ctx, false, fn)
}

// Update implements kv.Store.
func (s *BoltStore) Update(ctx context.Context, fn func(kv.Tx) error) error {
	return s.transact(ctx, true, fn)
}

func (s *BoltStore) transact(ctx context.Context, writable bool, fn func(kv.Tx) error) error {
	return s.locked(ctx, writable, func() error {
		if err := ctx.Err(); err != nil && writable {
			return err
		}
		return s.run(writable, func(tx *boltTx) error { return fn(tx) })
	})
}

// rootPages recycles the buffers for the file's first two pages, which would be most of what a brief transaction allocates.
var rootPages = sync.Pool{New: func() any { return new([2 * pageBytes]byte) }}

// run runs a transaction. The caller holds the metadata's lock.
func (s *BoltStore) run(writable bool, fn func(*boltTx) error) (err error) {
	pages := rootPages.Get().(*[2 * pageBytes]byte)
	defer rootPages.Put(pages)
	state, err := s.readState(pages)
	if err != nil {
		return err
	}
	root, err := newestRoot(pages)
	if err != nil {
		return err
	}

	// bbolt panics on damage that the pageGuard misses, and a bad sector causes a fault in its mapping.
	h, isSound := s.idle.take(state, writable), false
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w, or this is a bug: %s: %v", errDamaged, s.path, cause)
		}
		if isSound {
			h = s.idle.swap(h)
		}
		h.close()
	}()
	if h.db == nil {
		if err := h.open(s.path, root, writable); err != nil {
			return err
		}
	}
	if err := runBolt(h.db, root, writable, fn); err != nil {
		return err
	}
	var unread error
	if writable {
		h.state, unread = readState(int(h.file.Fd()), pages)
	}
	isSound = unread == nil
	return nil
}

func runBolt(db *bbolt.DB, root root, writable bool, fn func(*boltTx) error) error {
	tx, err := db.Begin(writable)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	tree, err := openTree(db, root)
	if err != nil {
		return err
	}
	wrapped := &boltTx{bucket: tx.Bucket([]byte(tree.bucket)), guard: pageGuard{tree: tree, writes: map[uint64]int{}}}
	if err := fn(wrapped); err != nil || !writable {
		return err
	} else if !wrapped.changed {
		return db.Sync() // the last writer may have been killed before it synced
	}
	if err := wrapped.flush(); err != nil {
		return err
	}
	if err := wrapped.guard.beforeCommit(); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("%w: %w", kv.ErrInDoubt, withErrno(err))
	}
	return nil
}

// withErrno restores the errno of a failure to grow the file. bbolt keeps only its text.
func withErrno(err error) error {
	for _, errno := range []unix.Errno{unix.ENOSPC, unix.EDQUOT, unix.EFBIG} {
		if text, found := strings.CutSuffix(err.Error(), errno.Error()); found && !errors.Is(err, errno) {
			return fmt.Errorf("%s%w", text, errno)
		}
	}
	return err
}

func (s *BoltStore) namedLock(name string) localfs.RWLock {
	return localfs.RWLock{Gate: s.beside(name + ".gate"), Path: s.beside(name + ".lock"), Lake: s.lock.Lake}
}

// Lock implements kv.Store.
func (s *BoltStore) Lock(ctx context.Context, names ...string) (unlock func(), err error) {
	return kv.LockEach(names, func(name string) (func(), error) { return s.namedLock(name).Acquire(ctx, true) })
}

// SharedLock implements kv.Store.
func (s *BoltStore) SharedLock(ctx context.Context, name string) (unlock func(), err error) {
	unlock, err = s.namedLock(name).Acquire(ctx, false)
	var failed *fs.PathError
	if errors.As(err, &failed) && (errors.Is(err, unix.EACCES) || errors.Is(err, unix.EROFS)) {
		// A reader cannot create the lock's files. If they exist but cannot be opened, somebody may hold the lock.
		if _, err := os.Lstat(failed.Path); errors.Is(err, fs.ErrNotExist) {
			return func() {}, nil
		}
	}
	return unlock, err
}

// ForgetLock implements kv.Store.
func (s *BoltStore) ForgetLock(name string) {
	lock := s.namedLock(name)
	_ = os.Remove(lock.Path)
	_ = os.Remove(lock.Gate)
}

const (
	reserveName  = "reserve"
	reserveBytes = 256 << 10
)

// SetReserve implements kv.Store.
func (s *BoltStore) SetReserve(kept bool) {
	const blockBytes = 512
	path := s.beside(reserveName)
	var stat unix.Stat_t
	if kept && unix.Lstat(path, &stat) == nil && min(stat.Size, stat.Blocks*blockBytes) >= reserveBytes {
		return
	}
	_ = os.Remove(path) // a short reserve may be another user's
	if !kept {
		return
	}
	file, err := s.lock.Lake.Create(path, os.O_WRONLY)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	if unix.Fallocate(int(file.Fd()), 0, 0, reserveBytes) != nil {
		_, _ = io.CopyN(file, rand.Reader, reserveBytes) // zeros might be compressed away
	}
}
