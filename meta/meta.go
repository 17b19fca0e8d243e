// Package meta records the tables of a lake: their commits and definitions, and
// the files, changes and index of every version. It applies no rules;
// those are in package versions, which is the one to use.
//
// One Update is one atomic, durable step, serializable with those of all other
// processes. A commit costs what it changes, and reading a version costs what it
// holds, however long the history. Every value has a checksum, and whatever a Tx
// returns is a copy that outlives it. docs/reference/format.md specifies the keys.
package meta

import (
	"context"
	"os"
	"time"

	"lakefs-mount/internal/storage"
	"lakefs-mount/meta/kv"
)

const errDamaged = storage.Damage("the lake's metadata is damaged (restore it from a copy)")

// DB is the metadata of one lake. It holds no lock between transactions.
type DB struct {
	store kv.Store
	guard *Guard // may be nil
}

// New returns the metadata kept in a key-value store.
func New(store kv.Store) *DB { return &DB{store: store} }

// Open returns the metadata kept in a local folder.
func Open(dir string) (*DB, error) { return New(newBoltStore(dir)), refuseNetworkDisk(dir) }

// Create makes empty metadata in a local folder, unless it already has some.
func Create(ctx context.Context, dir string) error {
	if err := lakeOf(dir).MakeFolder(dir); err != nil {
		return err
	}
	if err := refuseNetworkDisk(dir); err != nil {
		_ = os.Remove(dir) // only if it is empty
		return err
	}
	return newBoltStore(dir).create(ctx)
}

// Close frees the store's files or connections.
func (db *DB) Close() { db.store.Close() }

// View calls fn with the present state. Writers may wait meanwhile, so fn must be brief.
func (db *DB) View(ctx context.Context, fn func(*Tx) error) error {
	return db.store.View(ctx, func(tx kv.Tx) error { return fn(&Tx{tx}) })
}

// Update makes all of fn's changes, or none if it fails. fn must be brief.
func (db *DB) Update(ctx context.Context, fn func(*Tx) error) error {
	if db.guard != nil {
		return db.guardedUpdate(ctx, fn)
	}
	return db.update(ctx, fn)
}

func (db *DB) update(ctx context.Context, fn func(*Tx) error) error {
	return db.store.Update(ctx, func(tx kv.Tx) error { return fn(&Tx{tx}) })
}

// Revision is far cheaper than View. While it stays the same, so does what a View begun after it sees.
func (db *DB) Revision(ctx context.Context) (uint64, error) { return db.store.Revision(ctx) }

// Lock waits until nobody else has the turn of the table with this id. Readers never wait for it.
func (db *DB) Lock(ctx context.Context, table string) (end func(), err error) {
	return db.store.Lock(ctx, table)
}

// Tx is a transaction, valid until the function that received it returns.
type Tx struct{ kv kv.Tx }

// NewTx reads and writes typed entries in a key-value transaction.
func NewTx(tx kv.Tx) *Tx { return &Tx{tx} }

// Now returns the time by the clock that all the lake's users share.
func (tx *Tx) Now() time.Time { return tx.kv.Now() }

// KV returns the transaction as a board of leases takes it.
func (tx *Tx) KV() kv.Tx {
	if wrapper, wraps := tx.kv.(interface{ Unwrap() kv.Tx }); wraps {
		return wrapper.Unwrap()
	}
	return tx.kv
}

// SharedLock is like Turn, but its holders exclude only those of Turn. A Turn that waits goes first, so a holder
// must not ask again. Someone who may only read the lake gets no lock if nobody has used the name yet.
func (db *DB) SharedLock(ctx context.Context, name string) (end func(), err error) {
	return db.store.SharedLock(ctx, name)
}

// ForgetLock removes the lock files of a name that will never be used again.
func (db *DB) ForgetLock(name string) { db.store.ForgetLock(name) }

// Scrub leaves no bytes of deleted or replaced entries in the metadata's files. It needs room for a copy
// of the others, holds up all transactions meanwhile, and refuses metadata that fails Verify.
func (db *DB) Scrub(ctx context.Context) error { return db.store.Scrub(ctx) }

// Verify looks for damage in the structure that holds the entries. It does not check their checksums.
func (db *DB) Verify(ctx context.Context) error { return db.store.Verify(ctx) }

// FreeReserve frees the space that is set aside for a small Update on a full disk.
func (db *DB) FreeReserve() { db.store.SetReserve(false) }

// RestoreReserve sets that space aside again, if it can.
func (db *DB) RestoreReserve() { db.store.SetReserve(true) }
