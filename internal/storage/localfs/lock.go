package localfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/base"
)

// LockMode says how Lock takes a file's lock.
type LockMode int

// The lock modes.
const (
	LockShared    LockMode = unix.LOCK_SH
	LockExclusive LockMode = unix.LOCK_EX
	// LockIfFree is LockExclusive, but fails with ErrLocked instead of waiting.
	LockIfFree LockMode = unix.LOCK_EX | unix.LOCK_NB
)

// ErrLocked means that the lock is held through another descriptor.
const ErrLocked = unix.EWOULDBLOCK

// Lock takes the advisory lock of an open file or folder, and holds it until Unlock or Close.
// The lock excludes other descriptors of this process as well as other processes.
func Lock(file *os.File, mode LockMode) error { return flock(int(file.Fd()), mode) }

// Unlock releases a file's lock.
func Unlock(file *os.File) { _ = flock(int(file.Fd()), unix.LOCK_UN) }

func flock(fd int, mode LockMode) error {
	_, err := ignoringEINTR(func() (int, error) { return 0, unix.Flock(fd, int(mode)) })
	return err
}

// LockFolder waits for a folder's exclusive lock. After base.QuietWait it calls onLongWait, and only then heeds ctx.
// On a filesystem that cannot lock folders, it succeeds without a lock. release is never nil.
func LockFolder(ctx context.Context, dir string, onLongWait func()) (release func(), err error) {
	fd, err := openToLock(dir)
	if err != nil {
		return func() {}, &os.PathError{Op: "open", Path: dir, Err: err}
	}
	if release, err = awaitLock(ctx, fd, dir, LockExclusive, onLongWait); err != nil {
		return func() {}, ctx.Err()
	}
	return release, nil
}

// RWLock is a readers-writer lock between the processes and goroutines of one machine.
// Its two files are created on first use, and must never be replaced.
type RWLock struct {
	Path string
	// Gate is locked while waiting for Path. Without it, overlapping readers would keep a writer out for ever.
	Gate string
	// Lake gives the files their owner and permissions.
	Lake Lake
	// Queue, if set, has room for one value. Goroutines that share it go to the gate one at a time and in order. The
	// kernel would wake a thread for each of them, and could pass one over for seconds.
	Queue chan struct{}
}

// Acquire waits for the lock, and returns the function that releases it.
// Only a wait longer than base.QuietWait heeds ctx, so that a stray signal cannot fail a short wait.
func (l RWLock) Acquire(ctx context.Context, exclusive bool) (release func(), err error) {
	if l.Queue != nil {
		if err := l.enqueue(ctx); err != nil {
			return nil, err
		}
		defer func() { <-l.Queue }()
	}
	leaveGate, err := l.lockFile(ctx, l.Gate, LockExclusive)
	if err != nil {
		return nil, err
	}
	defer leaveGate()
	if exclusive {
		return l.lockFile(ctx, l.Path, LockExclusive)
	}
	return l.lockFile(ctx, l.Path, LockShared)
}

// enqueue waits until the goroutine is first in the queue.
func (l RWLock) enqueue(ctx context.Context) error {
	select {
	case l.Queue <- struct{}{}:
		return nil
	default:
	}
	var canceled <-chan struct{}
	for long := time.After(base.QuietWait); ; {
		select {
		case l.Queue <- struct{}{}:
			return nil
		case <-long:
			canceled = ctx.Done()
			l.noticeWait(ctx)
		case <-canceled:
			return ctx.Err()
		}
	}
}

// Join takes the lock in shared mode, ahead of any writer that is waiting for it.
func (l RWLock) Join(ctx context.Context) (release func(), err error) {
	return l.lockFile(ctx, l.Path, LockShared)
}

func (l RWLock) lockFile(ctx context.Context, path string, mode LockMode) (release func(), err error) {
	fd, err := openToLock(path)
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
	return awaitLock(ctx, fd, path, mode, func() { l.noticeWait(ctx) })
}

func (l RWLock) noticeWait(ctx context.Context) {
	who := cmp.Or(lockHolder(l.Path), lockHolder(l.Gate), "another process")
	base.NoticeWait(ctx, fmt.Sprintf("waiting for %s, which holds %s; if it is suspended, resume or end it", who, l.Path))
}

// openToLock opens a file for reading only, so that a user who may not write can still take its lock.
func openToLock(path string) (fd int, err error) {
	return ignoringEINTR(func() (int, error) { return unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0) })
}

// awaitLock locks a descriptor, which it closes on release or after a failure.
func awaitLock(ctx context.Context, fd int, path string, mode LockMode, onLongWait func()) (func(), error) {
	release := func() {
		_ = flock(fd, unix.LOCK_UN) // a child that is being started shares fd until its exec
		_ = unix.Close(fd)
	}
	if flock(fd, mode|unix.LOCK_NB) == nil {
		return release, nil
	}

	// flock cannot be interrupted, so an abandoned wait goes on in the background and releases the lock once it has it.
	locked, abandoned := make(chan error), make(chan struct{})
	go func() {
		err := flock(fd, mode)
		select {
		case locked <- err:
		case <-abandoned:
			release()
		}
	}()
	var canceled <-chan struct{}
	for long := time.After(base.QuietWait); ; {
		select {
		case err := <-locked:
			if err == nil {
				return release, nil
			}
			release()
			return nil, &os.PathError{Op: "lock", Path: path, Err: err}
		case <-long:
			canceled = ctx.Done()
			onLongWait()
		case <-canceled:
			close(abandoned)
			return nil, ctx.Err()
		}
	}
}

// lockHolder describes a process that holds a file's lock, or returns "" if /proc shows none.
func lockHolder(path string) string {
	var stat unix.Stat_t
	locks, err := os.ReadFile("/proc/locks")
	if err != nil || unix.Stat(path, &stat) != nil {
		return ""
	}
	for line := range strings.Lines(string(locks)) {
		// 1: FLOCK ADVISORY WRITE pid major:minor:inode 0 EOF
		if f := strings.Fields(line); len(f) > 5 && f[1] == "FLOCK" && strings.HasSuffix(f[5], fmt.Sprint(":", stat.Ino)) {
			name, _ := os.ReadFile("/proc/" + f[4] + "/comm") // the number alone will do
			return fmt.Sprintf("process %s (%s)", f[4], strings.TrimSpace(string(name)))
		}
	}
	return ""
}

func ignoringEINTR(call func() (int, error)) (int, error) {
	for {
		if result, err := call(); !errors.Is(err, unix.EINTR) {
			return result, err
		}
	}
}
