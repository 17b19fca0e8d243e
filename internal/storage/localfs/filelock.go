// Package filelock is a readers-writer lock between the processes and goroutines
// of one machine. The kernel frees it when its holder dies.
package localfs

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/base"
)

// RWLock names two files, which are made on first use and must never be replaced.
type RWLock struct {
	// Gate is held while waiting for Room. Without it, overlapping readers would keep a writer out for ever.
	Gate string
	Path string
	// Lake gives the files their owner and permissions.
	Lake Lake
}

// Acquire waits for the lock, alone or among other readers, and returns the function
// that frees it. Only a long wait heeds ctx, so a stray signal cannot fail a short one.
func (l RWLock) Acquire(ctx context.Context, alone bool) (release func(), err error) {
	leaveGate, err := l.flock(ctx, l.Gate, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer leaveGate()
	if alone {
		return l.flock(ctx, l.Path, unix.LOCK_EX)
	}
	return l.flock(ctx, l.Path, unix.LOCK_SH)
}

func (l RWLock) flock(ctx context.Context, path string, how int) (func(), error) {
	// Opening for reading is enough, so someone who may not write can still read.
	fd, err := retry(func() (int, error) { return unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0) })
	if errors.Is(err, unix.ENOENT) {
		var file *os.File
		if file, err = l.Lake.OpenOrCreate(path, os.O_RDONLY); err != nil {
			return nil, err
		}
		fd, err = unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		_ = file.Close()
	}
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	release := func() {
		_ = unix.Flock(fd, unix.LOCK_UN) // a child that is being started shares fd until its exec
		_ = unix.Close(fd)
	}
	if unix.Flock(fd, how|unix.LOCK_NB) == nil {
		return release, nil
	}

	// flock cannot be interrupted, so a wait that is given up goes on, and frees what it gets.
	locked, givenUp := make(chan error), make(chan struct{})
	go func() {
		_, err := retry(func() (int, error) { return 0, unix.Flock(fd, how) })
		select {
		case locked <- err:
		case <-givenUp:
			release()
		}
	}()
	var cancelled <-chan struct{}
	for long := time.After(base.QuietWait); ; {
		select {
		case err := <-locked:
			if err == nil {
				return release, nil
			}
			release()
			return nil, &os.PathError{Op: "lock", Path: path, Err: err}
		case <-long:
			cancelled = ctx.Done()
			l.reportWait(ctx)
		case <-cancelled:
			close(givenUp)
			return nil, ctx.Err()
		}
	}
}

func retry(call func() (int, error)) (int, error) {
	for {
		if result, err := call(); !errors.Is(err, unix.EINTR) {
			return result, err
		}
	}
}
