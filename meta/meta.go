// Package meta stores the metadata of a lake: its branches, tables, commits, definitions, manifests, changes and key
// index runs. It applies no table rules. Programs use package versions instead.
//
// An Update is atomic, durable, and serializable with the transactions of all other processes. A commit costs what it
// changes, and reading a version costs what that version holds, however long the history is. Every value has a checksum.
// Whatever a Tx returns is a copy that outlives it. docs/reference/format.md specifies the keys.
//
// The entries live in a kv.Store. BoltStore, in the files bolt*.go, is the store of a local lake, and package postgres is
// that of a shared lake. Package lease lets readers and writers keep vacuum away from what they use.
package meta

import (
	"context"
	"os"
	"time"

	"lakefs-mount/internal/storage"
	"lakefs-mount/meta/kv"
)

const errDamaged = storage.Damage("the lake's metadata is damaged (restore it from a copy)")

// DB is the metadata of one lake. It holds no lock between transactions. View and Update give typed
// transactions, and its other methods, such as Lock and Revision, are those of its kv.Store.
type DB struct {
	store
	guard *Guard // nil unless the lake has servers
	scope scope
}

// store is embedded under a private name, so that no other package can write past the guard.
type store = kv.Store

// New returns the metadata kept in a key-value store.
func New(store kv.Store) *DB { return &DB{store: store} }

// Open returns the metadata kept in a local folder.
func Open(dir string) (*DB, error) { return New(newBoltStore(dir)), refuseNetworkDisk(dir) }

// Create makes empty metadata in a local folder, unless the folder already has metadata.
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

// View calls fn with the current state. Writers may wait meanwhile, so fn must be brief.
func (db *DB) View(ctx context.Context, fn func(*Tx) error) error {
	return db.store.View(ctx, func(tx kv.Tx) error { return fn(&Tx{kv: tx, scope: db.scope}) })
}

// Update makes all of fn's changes, or none if it fails. fn must be brief.
func (db *DB) Update(ctx context.Context, fn func(*Tx) error) error {
	if db.guard != nil {
		return db.guardedUpdate(ctx, fn)
	}
	return db.update(ctx, fn)
}

func (db *DB) update(ctx context.Context, fn func(*Tx) error) error {
	return db.store.Update(ctx, func(tx kv.Tx) error { return fn(&Tx{kv: tx, scope: db.scope}) })
}

// Tx is a transaction, valid until the function that received it returns.
type Tx struct {
	kv    kv.Tx
	scope scope
}

// NewTx reads and writes typed entries in a key-value transaction.
func NewTx(tx kv.Tx) *Tx { return &Tx{kv: tx} }

// Now returns the time by the clock that all the lake's users share.
func (tx *Tx) Now() time.Time { return tx.kv.Now() }

// KV returns the store's own transaction, which a lease.Registry needs.
func (tx *Tx) KV() kv.Tx {
	if wrapper, wraps := tx.kv.(interface{ Unwrap() kv.Tx }); wraps {
		return wrapper.Unwrap()
	}
	return tx.kv
}

// Viewer runs read transactions. It is a DB, or the lake that has the DB.
type Viewer interface {
	View(context.Context, func(*Tx) error) error
}

// Query returns the value that read finds in a read transaction.
func Query[T any](ctx context.Context, db Viewer, read func(*Tx) (T, error)) (value T, err error) {
	err = db.View(ctx, func(tx *Tx) (err error) {
		value, err = read(tx)
		return err
	})
	return value, err
}
