package meta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/zeebo/xxh3"
	"go.etcd.io/bbolt"

	"lakefs-mount/meta/kv"
)

// backupDigest hashes everything that a user's write changes: the branches and their merges, and the tables, their names,
// newest versions and tags. A lake that has had neither a branch nor a lake tag has the digest of earlier releases.
func (tx *Tx) backupDigest() (string, error) {
	hash := xxh3.New()
	branches, err := tx.Branches()
	for _, b := range branches {
		if b.ID != "" {
			_, _ = fmt.Fprintln(hash, b.ID, b.Name)
		}
		tables, tablesErr := tx.TablesOf(b)
		for _, t := range tables {
			_, _ = fmt.Fprintln(hash, t.ID, t.Name, t.Head)
		}
		tags, tagsErr := tx.LakeTags(b)
		for _, tag := range tags {
			_, _ = fmt.Fprintln(hash, tag)
		}
		err = errors.Join(err, tablesErr, tagsErr)
	}
	newest, linkErr := tx.NewestLink()
	if newest.Number > 0 {
		_, _ = fmt.Fprintln(hash, newest.Number)
	}
	err = errors.Join(err, linkErr, tx.kv.Scan(key{kindTag}, key{kindTag + 1}, func(_, stored []byte) error {
		_, err := hash.Write(stored)
		return err
	}))
	return fmt.Sprintf("%016x", hash.Sum64()), err
}

// MarkAsBackup makes IsUntouchedBackup true until a branch, a table or a tag changes. It removes the Inbox entries, which belong to the original lake.
func (tx *Tx) MarkAsBackup() error {
	digest, err := tx.backupDigest()
	return errors.Join(err, tx.put(key{kindBackup}, digest), tx.deleteAll(key{kindInbox}))
}

// IsUntouchedBackup reports whether the metadata has at most an owner entry, or is a backup that nobody has changed.
func (tx *Tx) IsUntouchedBackup() (bool, error) {
	marked, found, err := find[string](tx, key{kindBackup})
	if err == nil && !found {
		keys, err := tx.firstKeys(nil, nil, 2)
		return !slices.ContainsFunc(keys, func(k key) bool { return k[0] != kindOwner }), err
	}
	digest, digestErr := tx.backupDigest()
	return digest == marked, errors.Join(err, digestErr)
}

// Copy is a backup of the metadata that waits, as a temporary file, in the folder of another lake.
type Copy struct {
	// DB is the copy, until it is installed or discarded. It takes no lock, so the accept function of Install may use it.
	DB *DB

	destination *BoltStore
	file        *newFile
}

// CopyTo writes the entries of one View to a temporary file in the metadata folder of another lake.
// Only one copy may go to dir at a time. It refuses metadata that fails Verify. It leaves out the inline objects,
// which a backup copies as files, since the other lake's metadata may have other readers.
func (db *DB) CopyTo(ctx context.Context, dir string) (*Copy, error) {
	if err := lakeOf(dir).MakeFolder(dir); err != nil {
		return nil, err
	}
	destination, err := OpenBolt(dir)
	if err == nil {
		err = db.Verify(ctx)
	}
	if err != nil {
		return nil, err
	}
	d, err := destination.writeNewFile(copySuffix, func(file *bbolt.DB) error {
		return db.store.View(ctx, func(tx kv.Tx) error { return copyEntries(ctx, file, without{tx, inlineKinds}) })
	})
	if err != nil {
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
				if err := accept(NewTx(tx)); err != nil {
					return err
				}
				return c.keepOwner(ctx, NewTx(tx))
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
		return Walk{DB: c.DB}.eachEntry(ctx, key{}, nil, func(k key, stored []byte) error { return tx.kv.Put(k, stored) })
	})
}

// Discard removes the copy, unless it is installed.
func (c *Copy) Discard() { c.file.discard() }
