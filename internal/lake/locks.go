package lake

import "context"

// The names of turns, beside that of each table's writers, which is its id. Whoever takes several takes them in this order, and that one last.
const (
	// MaintenanceLock is for those who delete objects or rewrite history, and is shared by those who read all of it.
	MaintenanceLock = "maintenance"
	CompactionLock  = ".compaction" // after a table's id
)

func (l *Lake) Lock(ctx context.Context, name string) (end func(), err error) {
	db, err := l.Readable(ctx)
	if err != nil {
		return nil, err
	}
	return db.Lock(ctx, name)
}
