package meta

import (
	"context"
	"slices"

	"lakefs-mount/meta/kv"
)

type heldKey struct{ store kv.Store }

// WithHeld returns a context in which some locks, which the caller holds, are granted at once. It lets the caller keep them
// around an operation that takes them itself.
func (db *DB) WithHeld(ctx context.Context, names ...string) context.Context {
	return context.WithValue(ctx, heldKey{db.store}, names)
}

func (db *DB) isHeld(ctx context.Context, name string) bool {
	held, _ := ctx.Value(heldKey{db.store}).([]string)
	return slices.Contains(held, name)
}

// Lock is kv.Store.Lock for the locks that the context does not hold.
func (db *DB) Lock(ctx context.Context, names ...string) (unlock func(), err error) {
	if names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return db.isHeld(ctx, name) }); len(names) == 0 {
		return func() {}, nil
	}
	return db.store.Lock(ctx, names...)
}

// SharedLock is kv.Store.SharedLock, unless the context holds the lock.
func (db *DB) SharedLock(ctx context.Context, name string) (unlock func(), err error) {
	if db.isHeld(ctx, name) {
		return func() {}, nil
	}
	return db.store.SharedLock(ctx, name)
}
