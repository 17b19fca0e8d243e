package lake

import (
	"context"
	"slices"

	"lakefs-mount/meta/kv"
)

// The names of locks. A table's write lock is named by the table's id. To avoid deadlocks, take the
// maintenance lock first, then the family lock, the compaction locks, and the write locks last.
const (
	// MaintenanceLock is held exclusively by vacuum, purge and repair, and is shared by check and backup.
	MaintenanceLock = "maintenance"
	// FamilyLock is held exclusively by a purge. Whatever makes a fork or a clone, or takes rows from one table of a family to another, shares it.
	FamilyLock = "family"
	// MirrorLock follows a storage id. Whatever generates or deletes a family's Iceberg files holds it, and takes no other lock meanwhile.
	MirrorLock = ".mirror"
	// CatalogLock follows a table's id. An engine's commit holds it from start to end, and takes it before any other lock.
	CatalogLock = ".catalog"
	// WriteOutLock follows a storage id. It is taken last, by a table that writes out its family's inline objects.
	WriteOutLock   = ".inline"
	CompactionLock = ".compaction" // follows a table's id
)

// Lock takes a named lock exclusively.
func (l *Lake) Lock(ctx context.Context, name string) (unlock func(), err error) {
	db, err := l.Readable(ctx)
	if err != nil {
		return nil, err
	}
	return db.Lock(ctx, name)
}

// SharedLock takes a named lock in shared mode.
func (l *Lake) SharedLock(ctx context.Context, name string) (unlock func(), err error) {
	db, err := l.Readable(ctx)
	if err != nil {
		return nil, err
	}
	return db.SharedLock(ctx, name)
}

// HoldTables shares the family lock, and takes the write locks of the tables with some sorted ids. In the returned
// context, a write to those tables finds the locks held, and fails if they have been lost.
func (l *Lake) HoldTables(ctx context.Context, ids []string) (_ context.Context, unlock func(), err error) {
	db, err := l.Readable(ctx)
	if err != nil {
		return nil, nil, err
	}
	ctx = kv.Fenced(ctx)
	unlockFamily, err := db.SharedLock(ctx, FamilyLock)
	if err != nil {
		return nil, nil, err
	}
	unlockTables, err := db.Lock(ctx, ids...)
	if err != nil {
		unlockFamily()
		return nil, nil, err
	}
	return db.WithHeld(ctx, append(slices.Clip(ids), FamilyLock)...), func() { unlockTables(); unlockFamily() }, nil
}
