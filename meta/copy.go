package meta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"lakefs-mount/meta/kv"
)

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

// ReplaceTable is PutTable for a table that may have been dropped, and then stays so.
func (tx *Tx) ReplaceTable(t Table) error {
	d, isDropped, err := tx.DroppedTable(t.ID)
	if err != nil {
		return err
	} else if d.Table = t; isDropped {
		return tx.PutDropped(d)
	}
	return tx.PutTable(t)
}

// Copy is metadata that waits in the folder of another lake.
type Copy struct {
	// DB is the copy, until it is installed or discarded. It takes no lock, so Install's accept may use it.
	DB *DB

	target *BoltStore
	draft  *draft
}

// CopyTo writes the entries of one View to a temporary file in the metadata folder of another lake.
// Only one copy may go to dir at a time. It refuses metadata that fails Verify.
func (db *DB) CopyTo(ctx context.Context, dir string) (*Copy, error) {
	if err := lakeOf(dir).MakeFolder(dir); err != nil {
		return nil, err
	}
	if err := refuseNetworkDisk(dir); err != nil {
		return nil, err
	}
	if err := db.Verify(ctx); err != nil {
		return nil, err
	}
	target := newBoltStore(dir)
	d, err := target.newDraft(copySuffix)
	if err != nil {
		return nil, err
	}
	err = db.store.View(ctx, func(tx kv.Tx) error { return d.fill(ctx, tx) })
	if err == nil {
		err = d.finish()
	}
	if err != nil {
		d.discard()
		return nil, err
	}
	return &Copy{DB: New(&BoltStore{path: d.path}), target: target, draft: d}, nil
}

// Install durably puts the copy in the place of the folder's metadata. If there is some,
// accept sees it first, and can refuse with an error. Nothing is committed in between.
func (c *Copy) Install(ctx context.Context, accept func(old *Tx) error) error {
	return c.target.locked(ctx, true, func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := os.Stat(c.draft.path); c.draft.gone || errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is gone, perhaps because that lake was vacuumed meanwhile; copy again", c.draft.path)
		}
		if _, err := os.Stat(c.target.path); !errors.Is(err, fs.ErrNotExist) {
			err := c.target.run(false, func(tx *boltTx) error {
				if err := accept(&Tx{tx}); err != nil {
					return err
				}
				return c.keepOwner(ctx, &Tx{tx})
			})
			if err != nil {
				return err
			}
		}
		return c.draft.install()
	})
}

// keepOwner gives a copy the entry of the metadata that it replaces, since the objects are that one's.
func (c *Copy) keepOwner(ctx context.Context, old *Tx) error {
	stored, err := old.kv.Get(key{kindOwner})
	if stored == nil || err != nil {
		return err
	}
	return c.DB.Update(ctx, func(tx *Tx) error { return tx.kv.Put(key{kindOwner}, stored) })
}

// Load is Install for other metadata than the folder's, in one transaction. That keeps its inboxes.
func (c *Copy) Load(ctx context.Context, into *DB, accept func(old *Tx) error) error {
	return into.Update(ctx, func(tx *Tx) error {
		err := accept(tx)
		for _, keys := range [][2]key{{nil, {kindInbox}}, {{kindInbox + 1}, nil}} {
			for deleted := pageEntries; deleted == pageEntries && err == nil; {
				deleted, err = tx.deleteFirst(keys[0], keys[1], pageEntries)
			}
		}
		if err != nil {
			return err
		}
		return c.DB.eachEntry(ctx, key{}, nil, func(k key, stored []byte) error { return tx.kv.Put(k, stored) })
	})
}

// Discard removes the copy, unless it is installed.
func (c *Copy) Discard() { c.draft.discard() }
