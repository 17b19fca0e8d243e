package lake

import "context"

// The names of locks. A table's write lock is named by the table's id. To avoid deadlocks, take the
// maintenance lock first, then the compaction lock, and the write lock last.
const (
	// MaintenanceLock is held exclusively by vacuum, purge and repair, and is shared by check and backup.
	MaintenanceLock = "maintenance"
	CompactionLock  = ".compaction" // follows a table's id
)

// Lock takes a named lock exclusively.
func (l *Lake) Lock(ctx context.Context, name string) (unlock func(), err error) {
	db, err := l.Readable(ctx)
	if err != nil {
		return nil, err
	}
	return db.Lock(ctx, name)
}
