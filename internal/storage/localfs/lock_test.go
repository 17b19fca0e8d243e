package localfs

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestReadersShareALockThatAWriterHoldsAlone(t *testing.T) {
	dir := t.TempDir()
	lock := RWLock{Path: filepath.Join(dir, "lock"), Gate: filepath.Join(dir, "gate")}
	isFree := func(mode LockMode) bool {
		file, err := os.Open(lock.Path)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = file.Close() }()
		return Lock(file, mode|unix.LOCK_NB) == nil
	}
	for _, exclusive := range []bool{false, true} {
		release, err := lock.Acquire(t.Context(), exclusive)
		if err != nil {
			t.Fatal(err)
		}
		if isFree(LockExclusive) || isFree(LockShared) == exclusive {
			t.Errorf("a lock with exclusive = %v admits the wrong holders", exclusive)
		}
		if release(); !isFree(LockExclusive) {
			t.Error("the lock outlasts its release")
		}
	}
}

func TestAnAbandonedWaitDoesNotKeepTheLock(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	release, err := LockFolder(t.Context(), dir, func() {})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := LockFolder(ctx, dir, cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("a wait that is canceled gives %v", err)
	}
	release()
	ctx, cancel = context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if release, err = LockFolder(ctx, dir, func() {}); err != nil {
		t.Errorf("the next wait gives %v", err)
	}
	release()
}

func TestAWaitInTheQueueCanBeAbandoned(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	lock := RWLock{Path: filepath.Join(dir, "lock"), Gate: filepath.Join(dir, "gate"), Queue: make(chan struct{}, 1)}
	lock.Queue <- struct{}{} // as a goroutine that waits at the gate
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := lock.Acquire(ctx, false); !errors.Is(err, context.Canceled) {
		t.Errorf("a wait that is canceled gives %v", err)
	}
	<-lock.Queue
	for range 2 { // a holder has left the queue
		release, err := lock.Acquire(ctx, false)
		if err != nil {
			t.Fatal(err)
		}
		defer release()
	}
}
