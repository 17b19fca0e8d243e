package kv

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
)

// Overlay is a Store that reads another store, and keeps its own writes and locks in memory. Each transaction sees the
// other store as it is at that time, so the overlay's writes must not depend on entries that others may change.
type Overlay struct {
	// Base returns the other store, of which only View and Revision are used.
	Base func(context.Context) (Store, error)

	local    Memory // only its locks and its revision are used
	updating sync.Mutex
	writes   atomic.Pointer[treap]
}

// View implements Store.
func (o *Overlay) View(ctx context.Context, fn func(Tx) error) error {
	_, err := o.transact(ctx, false, fn)
	return err
}

// Update implements Store, but nothing is durable. It runs in a View of the other store, so it needs no right to write.
func (o *Overlay) Update(ctx context.Context, fn func(Tx) error) error {
	o.updating.Lock()
	defer o.updating.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	writes, err := o.transact(ctx, true, fn)
	if err == nil {
		o.writes.Store(writes)
		o.local.updates.Add(1)
	}
	return err
}

func (o *Overlay) transact(ctx context.Context, writable bool, fn func(Tx) error) (writes *treap, _ error) {
	base, err := o.Base(ctx)
	if err != nil {
		return nil, err
	}
	err = base.View(ctx, func(under Tx) error {
		tx := &overlayTx{Tx: under, writes: o.writes.Load(), writable: writable}
		defer func() { writes = tx.writes }()
		return fn(tx)
	})
	return writes, err
}

// Revision implements Store.
func (o *Overlay) Revision(ctx context.Context) (uint64, error) {
	const spread = 0x9e3779b97f4a7c15 // so that two counters do not cancel out
	base, err := o.Base(ctx)
	if err != nil {
		return 0, err
	}
	revision, err := base.Revision(ctx)
	return revision + spread*o.local.updates.Load(), err
}

// Lock implements Store. It excludes only the overlay's own users.
func (o *Overlay) Lock(ctx context.Context, names ...string) (unlock func(), err error) {
	return o.local.Lock(ctx, names...)
}

// SharedLock implements Store.
func (o *Overlay) SharedLock(ctx context.Context, name string) (unlock func(), err error) {
	return o.local.SharedLock(ctx, name)
}

// ForgetLock implements Store.
func (o *Overlay) ForgetLock(name string) { o.local.ForgetLock(name) }

// Scrub implements Store. It leaves the other store alone.
func (o *Overlay) Scrub(ctx context.Context) error { return o.local.Scrub(ctx) }

// Verify implements Store.
func (o *Overlay) Verify(context.Context) error { return nil }

// SetReserve implements Store.
func (o *Overlay) SetReserve(bool) {}

// Close implements Store. The other store stays open.
func (o *Overlay) Close() {}

type overlayTx struct {
	Tx
	writes   *treap // a nil value stands for a deleted key
	writable bool
}

// Unwrap returns the other store's transaction, in which leases are taken.
func (t *overlayTx) Unwrap() Tx {
	if wrapper, wraps := t.Tx.(interface{ Unwrap() Tx }); wraps {
		return wrapper.Unwrap()
	}
	return t.Tx
}

func (t *overlayTx) Get(key []byte) ([]byte, error) {
	if own := t.writes.ceiling(string(key)); own != nil && own.key == string(key) {
		return own.value, nil
	}
	return t.Tx.Get(key)
}

func (t *overlayTx) Scan(from, to []byte, visit func(key, value []byte) error) error {
	own := t.writes.ceiling(string(from))
	visitOwnBelow := func(end []byte) error {
		for ; own != nil && (end == nil || own.key < string(end)); own = t.writes.after(own) {
			if own.value == nil {
				continue
			}
			if err := visit([]byte(own.key), own.value); err != nil {
				return err
			}
		}
		return nil
	}
	err := t.Tx.Scan(from, to, func(key, value []byte) error {
		if err := visitOwnBelow(key); err != nil || own != nil && own.key == string(key) {
			return err
		}
		return visit(key, value)
	})
	if err != nil {
		return err
	}
	return visitOwnBelow(to)
}

func (t *overlayTx) Put(key, value []byte) error {
	if !t.writable {
		return ErrReadOnly
	}
	t.writes = t.writes.with(&treap{key: string(key), value: slices.Clone(value), priority: rand.Uint32()})
	return nil
}

func (t *overlayTx) Delete(key []byte) error { return t.Put(key, nil) }

// treap is a sorted map that never changes. A write copies one path, so a View needs no lock, and a failed Update no undoing.
type treap struct {
	key         string
	value       []byte
	priority    uint32
	left, right *treap
}

// with returns the map with a new leaf. The node that it returns is new, so the caller may change it.
func (t *treap) with(leaf *treap) *treap {
	if t == nil {
		return leaf
	}
	top := new(*t)
	switch {
	case leaf.key == t.key:
		top.value = leaf.value
	case leaf.key < t.key:
		if top.left = t.left.with(leaf); top.left.priority > top.priority {
			child := top.left
			top.left, child.right = child.right, top
			return child
		}
	default:
		if top.right = t.right.with(leaf); top.right.priority > top.priority {
			child := top.right
			top.right, child.left = child.left, top
			return child
		}
	}
	return top
}

// ceiling returns the first node whose key is not below a key, or nil.
func (t *treap) ceiling(key string) (found *treap) {
	for t != nil {
		if t.key < key {
			t = t.right
		} else {
			found, t = t, t.left
		}
	}
	return found
}

func (t *treap) after(node *treap) *treap { return t.ceiling(node.key + "\x00") }
