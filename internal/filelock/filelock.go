// Package filelock is a readers-writer lock between the processes and goroutines
// of one machine. The kernel frees it when its holder dies.
package filelock

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Lock names two files, which are made on first use and must never be replaced.
type Lock struct {
	// Gate is held while waiting for Room. Without it, overlapping readers would keep a writer out for ever.
	Gate string
	Room string
}

// Acquire waits for the lock, alone or among other readers, and returns the function that frees it.
func (l Lock) Acquire(alone bool) (release func(), err error) {
	leaveGate, err := flock(l.Gate, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer leaveGate()
	if alone {
		return flock(l.Room, unix.LOCK_EX)
	}
	return flock(l.Room, unix.LOCK_SH)
}

func flock(path string, how int) (release func(), err error) {
	// Opening for reading is enough, so someone who may not write can still read.
	fd, err := retry(func() (int, error) { return unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0) })
	if errors.Is(err, unix.ENOENT) {
		fd, err = retry(func() (int, error) { return unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_CREAT, 0o666) })
	}
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	release = func() {
		_ = unix.Flock(fd, unix.LOCK_UN) // a child that is being started shares fd until its exec
		_ = unix.Close(fd)
	}
	if _, err := retry(func() (int, error) { return 0, unix.Flock(fd, how) }); err != nil {
		release()
		return nil, &os.PathError{Op: "lock", Path: path, Err: err}
	}
	return release, nil
}

func retry(call func() (int, error)) (int, error) {
	for {
		if result, err := call(); !errors.Is(err, unix.EINTR) {
			return result, err
		}
	}
}
