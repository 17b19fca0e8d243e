package lake

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/inline"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// Inlining holds the thresholds for storing a commit's objects in the metadata. Package inline has the mechanism.
type Inlining struct {
	CommitBytes int   // a commit's objects are inline if together they have at most this size
	LakeBytes   int64 // while the lake's inline objects have more than this, commits write some of them out; at twice this, they add none unless they do
	Batch       int   // how many objects are written out, or deleted, at a time
}

// defaultInlining keeps the metadata quick to copy and to rewrite. It has room for about 4,000 commits of 10 rows.
var defaultInlining = Inlining{CommitBytes: 64 << 10, LakeBytes: 16 << 20, Batch: 64}

// UseFiles makes a store the place of a local lake's files.
func (l *Lake) UseFiles(files storage.Store) {
	l.Store, l.hasInline = inline.Store{Store: files, Find: l.findInline}, true
}

// findInline returns an inline object's bytes, or nil. Its caller may be in a View, since the lookup of a file in incremental/ reads
// row lineage. It must not be in an Update. A failed transaction is an ErrUnavailable, so that it does not pass for a damaged object.
func (l *Lake) findInline(ctx context.Context, name string) ([]byte, error) {
	data, err := meta.Query(kv.MaybeNested(ctx), l, func(tx *meta.Tx) ([]byte, error) { return tx.InlineObject(name) })
	if err != nil && !errors.Is(err, ErrDamaged) {
		return nil, storage.Errorf(errors.Join(ErrUnavailable, err), "%v", err)
	}
	return data, err
}

// MayInline reports whether a table's rows may be stored in the metadata. That must not change who can read them, nor which
// disk they are on. So it is never done on servers, where the database and the bucket have access rights of their own.
func (l *Lake) MayInline(table meta.Table, d meta.Definition) bool {
	return l.hasInline && AllowsInline(d) && localfs.Lake(l.Dir).IsAsPrivate(MetaFile, DataFolder, path.Join(DataFolder, table.StorageID))
}

// AllowsInline reports whether a table's options allow inline objects.
func AllowsInline(d meta.Definition) bool {
	return d.Options[InlineOption] != strconv.FormatBool(false)
}

// InlineNames returns the sorted names of the inline objects in a table's folder.
func (l *Lake) InlineNames(ctx context.Context, folder string) ([]string, error) {
	if !l.hasInline {
		return nil, nil
	}
	return meta.Query(ctx, l, func(tx *meta.Tx) ([]string, error) { return tx.InlineNames(folder) })
}

// ObjectNames returns the sorted names of a table's files and inline objects.
func (l *Lake) ObjectNames(ctx context.Context, folder string) ([]string, error) {
	names, err := l.InlineNames(ctx, folder) // first, since an object that is written out has its file before it leaves the metadata
	if err != nil {
		return nil, err
	}
	files, err := storage.Names(ctx, l.Store, folder)
	names = append(names, files...)
	slices.Sort(names)
	return slices.Compact(names), err
}

// InlineBytes returns the size of the lake's inline objects.
func (l *Lake) InlineBytes(tx *meta.Tx) (int64, error) {
	if !l.hasInline {
		return 0, nil
	}
	return tx.InlineBytes()
}

// WriteOut turns a batch of a family's inline objects into files, unless it has fewer than least, and returns how
// many it wrote. The caller holds the lease of pending, and keeps purges away with the table's write lock or a share of the family lock.
func (l *Lake) WriteOut(ctx context.Context, table meta.Table, pending *storage.Pending, least int) (int, error) {
	unlock, err := l.Lock(ctx, table.StorageID+WriteOutLock) // DeleteInline would take a second write-out for a vacuum
	if err != nil {
		return 0, err
	}
	defer unlock()
	objects, err := meta.Query(ctx, l, func(tx *meta.Tx) ([]inline.Object, error) {
		// A purge would miss a copy that is on its way to a file.
		if purges, err := tx.Purges(); err != nil || slices.Contains(purges.Unfinished, table.StorageID) {
			return nil, err
		}
		return tx.InlineObjects(table.StorageID, l.Inlining.Batch)
	})
	if err != nil || len(objects) < least {
		return 0, err
	}
	if err := inline.WriteOut(ctx, l.Store, pending, objects); err != nil {
		return 0, err
	}
	var names []string
	for _, o := range objects {
		names = append(names, o.Name)
	}
	return len(objects), l.DeleteInline(ctx, names)
}

// DeleteInline removes inline objects from the metadata, for a vacuum or after a write-out. If both take the same object at
// once, the second finds it gone, and deletes the file that the write-out has made.
func (l *Lake) DeleteInline(ctx context.Context, names []string) error {
	var gone []string
	err := l.Update(ctx, func(tx *meta.Tx) (err error) {
		gone, err = tx.DeleteInline(names)
		return err
	})
	for i := 0; i < len(gone) && err == nil; i++ {
		err = l.Store.Delete(ctx, gone[i])
	}
	return err
}

// ScrubInline rewrites the metadata if its free pages may hold inline objects that were deleted or written out.
func (l *Lake) ScrubInline(ctx context.Context) error {
	if !l.hasInline {
		return nil
	}
	db, err := l.Readable(ctx)
	if err != nil {
		return err
	}
	hasFreed, err := meta.Query(ctx, db, (*meta.Tx).HasFreedInline)
	if err != nil || !hasFreed {
		return err
	}
	if err := db.Scrub(ctx); err != nil {
		return fmt.Errorf("%s could not be written again, so its free pages may hold old rows until a vacuum can do that: %w", MetaFile, err)
	}
	return nil
}
