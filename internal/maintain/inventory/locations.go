package inventory

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
)

// Location is what engines have written for a table, and no commit has taken in: the files of writes that are
// running, or that failed. Engines hold no lease, so only a file's age tells which.
type Location struct {
	store storage.Store
	// Files, Uploads and folders are named from the store's root. The uploads are unfinished.
	Files, Uploads []storage.Entry
	folders        []storage.Entry // each after those in it
}

// ListLocation lists the location of the table with an id. It follows no link.
func ListLocation(ctx context.Context, store storage.Store, table string) (l Location, err error) {
	l.store = store
	root := lake.LocationOf(table)
	if err = l.list(ctx, root, true); len(l.folders) > 0 { // deleting a folder's last file removes just that folder
		l.folders = append(l.folders, storage.Entry{Name: root})
	}
	return l, err
}

func (l *Location) list(ctx context.Context, folder string, withUploads bool) error {
	if withUploads {
		uploads, err := storage.Unfinished(ctx, l.store, folder)
		if err != nil {
			return err
		}
		for _, e := range uploads {
			e.Name = folder + "/" + e.Name
			l.Uploads = append(l.Uploads, e)
		}
	}
	entries, err := l.store.List(ctx, folder)
	_, isFlat := storage.As[storage.Flat](l.store)
	for _, e := range entries {
		if e.Name = folder + "/" + e.Name; e.Modified.IsZero() && !isFlat && !e.IsLink {
			e.Info, err = l.store.Stat(ctx, e.Name)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = nil
		case err == nil && e.IsFolder:
			if err = l.list(ctx, e.Name, !isFlat); !isFlat {
				l.folders = append(l.folders, e)
			}
		case err == nil:
			l.Files = append(l.Files, e)
		}
		if err != nil {
			return err
		}
	}
	return localfs.IgnoreMissing(err)
}

// Delete deletes some of the files, and then the empty folders that had not changed after a cutoff, as their names hold partition values.
func (l Location) Delete(ctx context.Context, files []storage.Entry, cutoff time.Time) error {
	err := base.Parallel(ctx, len(files), storage.ParallelRequests, func(ctx context.Context, i int) error { return l.store.Delete(ctx, files[i].Name) })
	for _, folder := range l.folders {
		if err == nil && !folder.Modified.After(cutoff) {
			_ = l.store.Delete(ctx, folder.Name) // fails while the folder has a file
			err = localfs.IgnoreMissing(l.store.Sync(ctx, folder.Name))
		}
	}
	return err
}

// Locations returns the ids of the tables that have a location. An id may be that of a table that an engine has yet to create.
func Locations(ctx context.Context, store storage.Store) (ids []string, _ error) {
	names, err := storage.Names(ctx, store, lake.LocationsFolder)
	for _, name := range names {
		if id := path.Base(name); IsTableFolder(id) {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// FreeLocation deletes the files in the location of the table with an id, unless they were written after a cutoff, and adds them to freed.
func (s *Session) FreeLocation(ctx context.Context, table string, cutoff time.Time, freed *Freed) error {
	location, err := ListLocation(ctx, s.Lake.Store, table)
	if err != nil {
		return err
	}
	var old []storage.Entry
	for _, e := range slices.Concat(location.Files, location.Uploads) {
		if e.Modified.After(cutoff) || e.Modified.IsZero() && !cutoff.Equal(NoGrace) {
			freed.Spared++
		} else {
			old, freed.Files, freed.Bytes = append(old, e), freed.Files+1, freed.Bytes+e.Size
		}
	}
	if s.ReadOnly {
		return nil
	}
	return location.Delete(ctx, old, cutoff)
}
