package meta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta/kv"
)

// The suffixes of new files. A backup has its own suffix, since it is written without the lock of its folder.
const (
	rewriteSuffix = ".new"
	copySuffix    = ".copy"
)

// batchBytes bounds what copyEntries keeps in memory.
const batchBytes = 2 << 20

// newFile is a bbolt file that will replace a store's file. It is private until then.
type newFile struct {
	path, destination string
	lake              localfs.Lake
	gone              bool
}

// writeNewFile makes a durable file with the entries that fill writes. It replaces any file that a crash has left under the same name.
func (s *BoltStore) writeNewFile(suffix string, fill func(*bbolt.DB) error) (*newFile, error) {
	path, isWhole := s.path+suffix, false
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	defer func() { // fill may panic on a damaged file
		if !isWhole {
			_ = os.Remove(path)
		}
	}()
	var file *os.File
	db, err := bbolt.Open(path, localfs.PrivateFile, &bbolt.Options{
		PageSize: pageBytes, NoSync: true, NoGrowSync: true, NoStatistics: true,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			file, err = os.OpenFile(name, flag|os.O_EXCL, mode)
			return file, err
		},
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = db.Close() }() // the file has been synced or is removed
	if err := fill(db); err != nil {
		return nil, err
	}
	if err := errors.Join(randomizeRoots(file), file.Sync()); err != nil {
		return nil, err
	}
	isWhole = true
	return &newFile{path: path, destination: s.path, lake: s.lock.Lake}, nil
}

type entry struct{ key, value []byte }

// copyEntries writes all the entries that a transaction sees.
func copyEntries(ctx context.Context, db *bbolt.DB, from kv.Tx) error {
	const overhead = 200 // of an entry, here and in bbolt
	var batch []entry
	size := 0
	err := from.Scan(nil, nil, func(key, value []byte) error {
		batch = append(batch, entry{slices.Clone(key), slices.Clone(value)})
		if size += overhead + len(key) + len(value); size < batchBytes {
			return nil
		}
		err := writeEntries(db, batch)
		batch, size = batch[:0], 0
		return cmp.Or(ctx.Err(), err)
	})
	if err != nil {
		return err
	}
	return writeEntries(db, batch)
}

// writeEntries creates the bucket if need be, even for no entries.
func writeEntries(db *bbolt.DB, entries []entry) error {
	return db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte(bucketName))
		if err != nil {
			return err
		}
		bucket.FillPercent = 0.9 // the keys come in order, so the usual half would stay empty
		for _, e := range entries {
			if err := bucket.Put(e.key, e.value); err != nil {
				return err
			}
		}
		return nil
	})
}

// install renames the file into place. The caller holds the destination's lock.
func (d *newFile) install() error {
	file, err := os.OpenFile(d.path, os.O_RDONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	if err = d.lake.PrepareReplacement(file, d.destination); errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("cannot %w; run this as that user, or as root", err)
	} else if err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Rename(d.path, d.destination); err != nil {
		return err
	}
	d.gone = true
	if err := localfs.SyncFolder(filepath.Dir(d.destination)); err != nil {
		return fmt.Errorf("%w: %w", kv.ErrInDoubt, err)
	}
	return nil
}

// discard removes the file. It does so at most once, since another process may have taken the name by then.
func (d *newFile) discard() {
	if !d.gone {
		_ = os.Remove(d.path)
	}
	d.gone = true
}

// rewrite replaces the store's file. The caller holds the metadata's lock. A crash leaves the old file or the new file.
func (s *BoltStore) rewrite(fill func(*bbolt.DB) error) error {
	d, err := s.writeNewFile(rewriteSuffix, fill)
	if err != nil {
		return err
	}
	defer d.discard()
	return d.install()
}

// Scrub implements kv.Store. It writes a new file, since bbolt leaves old entries in the pages that it frees.
// The same step ends Tx.HasFreedInline.
func (s *BoltStore) Scrub(ctx context.Context) error {
	return s.replaceFile(ctx, kv.Format, func(tx kv.Tx) kv.Tx { return without{tx, []byte{kindInlineFreed}} })
}

// Migrate replaces a file of an older format with the entries that translate shows. It leaves a current file alone.
func (s *BoltStore) Migrate(ctx context.Context, translate func(kv.Tx) kv.Tx) error {
	err := s.replaceFile(ctx, kv.Format-1, translate)
	if localfs.IsFull(err) { // vacuum, which would make room, needs the migration first
		s.SetReserve(false)
		err = s.replaceFile(ctx, kv.Format-1, translate)
	}
	s.SetReserve(true)
	if localfs.IsFull(err) {
		return fmt.Errorf("%w; free as much space as %s takes, or vacuum with the older release", err, s.path)
	} else if errors.Is(err, errOtherFormat) {
		return nil
	}
	return err
}

var errOtherFormat = errors.New("the lake's metadata has changed its format meanwhile; try again")

// replaceFile copies the entries of a file of the given format into a new file, which takes its place.
func (s *BoltStore) replaceFile(ctx context.Context, format int, entries func(kv.Tx) kv.Tx) error {
	defer s.idle.close()
	return s.locked(ctx, true, func() error {
		return s.run(false, func(tx *boltTx) error {
			if tx.Format() != format {
				return errOtherFormat
			}
			// A sound copy of a damaged tree would hide what the tree has lost.
			if err := tx.guard.tree.verify(ctx); err != nil {
				return err
			}
			if err := os.RemoveAll(s.path + copySuffix); err != nil {
				return err
			}
			return s.rewrite(func(db *bbolt.DB) error { return copyEntries(ctx, db, entries(tx)) })
		})
	})
}
