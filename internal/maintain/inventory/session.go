package inventory

import (
	"context"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// Session is a job's hold on the lake's maintenance lock.
type Session struct {
	Lake *lake.Lake
	DB   *meta.DB
	// ReadOnly means that the lock is shared, and that the session only counts what it would delete.
	ReadOnly bool
}

// Hold calls work under the maintenance lock. work's context reads the stored objects themselves, not their copies in the cache.
func Hold(ctx context.Context, l *lake.Lake, readOnly bool, work func(context.Context, *Session) error) error {
	db, err := l.Metadata()
	if err != nil {
		return err
	} else if db == nil { // any files in the folder would pass for orphans
		return lake.NoLake(l.Dir)
	}
	ctx = kv.Fenced(cache.Bypass(ctx))
	check, lock := l.CheckOwner, db.Lock
	if readOnly {
		check, lock = l.CheckServers, db.SharedLock
	}
	if err := check(ctx); err != nil {
		return err
	}
	unlock, err := lock(ctx, lake.MaintenanceLock)
	if err != nil {
		return err
	}
	defer unlock()
	return work(ctx, &Session{l, db, readOnly})
}
