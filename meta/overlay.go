package meta

import (
	"context"

	"lakefs-mount/meta/kv"
)

// NewOverlay returns metadata that shows the entries of another as they are in each transaction, and keeps its own writes in memory.
func NewOverlay(base func(context.Context) (*DB, error)) *DB {
	return New(&kv.Overlay{Base: func(ctx context.Context) (kv.Store, error) {
		db, err := base(ctx)
		if err != nil {
			return nil, err
		}
		return db.store, nil
	}})
}
