package meta

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
)

func (s *BoltStore) namedLock(name string) localfs.RWLock {
	return localfs.RWLock{Gate: s.beside(name + ".gate"), Path: s.beside(name + ".lock"), Lake: s.lock.Lake}
}

// Lock implements kv.Store.
func (s *BoltStore) Lock(ctx context.Context, name string) (unlock func(), err error) {
	return s.namedLock(name).Acquire(ctx, true)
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
