package meta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"lakefs-mount/meta/kv"
)

// Copy is a backup of the metadata that waits, as a temporary file, in the folder of another lake.
type Copy struct {
	// DB is the copy, until it is installed or discarded. It takes no lock, so the accept function of Install may use it.
	DB *DB

	destination *BoltStore
	file        *newFile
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
	destination := newBoltStore(dir)
	d, err := destination.startNewFile(copySuffix)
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
	return &Copy{DB: New(&BoltStore{path: d.path}), destination: destination, file: d}, nil
}

// Install durably replaces the folder's metadata with the copy. If the folder has metadata, accept
// sees it first and can refuse with an error. No commit comes between the two.
func (c *Copy) Install(ctx context.Context, accept func(old *Tx) error) error {
	return c.destination.locked(ctx, true, func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := os.Stat(c.file.path); c.file.gone || errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is gone, perhaps because that lake was vacuumed meanwhile; copy again", c.file.path)
		}
		if _, err := os.Stat(c.destination.path); !errors.Is(err, fs.ErrNotExist) {
			err := c.destination.run(false, func(tx *boltTx) error {
				if err := accept(&Tx{tx}); err != nil {
					return err
				}
				return c.keepOwner(ctx, &Tx{tx})
			})
			if err != nil {
				return err
			}
		}
		return c.file.install()
	})
}

// keepOwner gives the copy the owner entry of the metadata that it replaces, since that metadata owns the destination's objects.
func (c *Copy) keepOwner(ctx context.Context, old *Tx) error {
	stored, err := old.kv.Get(key{kindOwner})
	if stored == nil || err != nil {
		return err
	}
	return c.DB.Update(ctx, func(tx *Tx) error { return tx.kv.Put(key{kindOwner}, stored) })
}

// Load replaces the entries of a PostgreSQL lake with the copy's, in one transaction.
// That lake keeps its Inbox entries. accept is as for Install.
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
func (c *Copy) Discard() { c.file.discard() }
