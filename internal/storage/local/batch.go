package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"lakefs-mount/internal/storage/export"
	"lakefs-mount/internal/storage/localfs"
)

// batch is an export.Batch whose files have no names until Place.
type batch struct {
	*staging
	unlock func()
	made   []string // the paths of the new files and folders, each after its parent
}

// NewBatch implements export.Stager. The folder's lock only spares exports a conflict:
// where folders cannot be locked, a Delta table's log still lets just one export commit.
func (s Store) NewBatch(ctx context.Context, onLongWait func()) (export.Batch, error) {
	b := &batch{staging: &staging{dir: string(s)}, unlock: func() {}}
	err := b.makeFolder(b.dir)
	if err == nil {
		b.unlock, err = localfs.LockFolder(ctx, b.dir, onLongWait)
	}
	if err == nil {
		err = b.makeFolder(b.dir) // an export that failed meanwhile has removed it
	}
	if err != nil {
		_ = b.Undo(ctx)
		b.Close()
		return nil, err
	}
	b.staging = newStaging(b.dir)
	return b, nil
}

func (b *batch) makeFolder(path string) error {
	err := os.Mkdir(path, 0o777)
	if errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path) {
		if err = b.makeFolder(filepath.Dir(path)); err == nil {
			err = os.Mkdir(path, 0o777)
		}
	}
	if err == nil {
		b.made = append(b.made, path)
	} else if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// Place syncs every folder on the way to a new file, since a crashed export may have left that folder unsynced.
func (b *batch) Place(folder string) error {
	defer b.release()
	for _, f := range b.files {
		if err := b.makeFolder(filepath.Dir(filepath.Join(b.dir, f.name))); err != nil {
			return err
		}
	}
	placed, err := b.place(b.dir)
	for _, f := range b.files[:placed] {
		b.made = append(b.made, filepath.Join(b.dir, f.name))
	}
	if folder = filepath.Join(b.dir, folder); err == nil {
		err = b.makeFolder(folder)
	}
	if err != nil {
		return err
	}
	isSynced := map[string]bool{}
	for _, path := range append(slices.Clip(b.made), folder) {
		for dir := filepath.Dir(path); !isSynced[dir]; dir = filepath.Dir(dir) {
			if err := localfs.SyncFolder(dir); err != nil {
				return err
			}
			if isSynced[dir] = true; len(dir) <= len(b.dir) {
				break
			}
		}
	}
	return nil
}

func (b *batch) Undo(context.Context) error {
	b.release()
	for _, path := range slices.Backward(b.made) {
		_ = os.Remove(path) // a folder stays if someone else has used it
	}
	return nil
}

// Remove removes a folder with its last file, since the name of a partition's folder holds a value that may have been purged.
func (b *batch) Remove(_ context.Context, names []string) error {
	changed := map[string]bool{}
	for _, name := range names {
		if err := localfs.IgnoreMissing(os.Remove(filepath.Join(b.dir, name))); err != nil {
			return err
		}
		dir := filepath.Dir(name)
		for dir != "." && localfs.IgnoreMissing(syscall.Rmdir(filepath.Join(b.dir, dir))) == nil {
			dir = filepath.Dir(dir)
		}
		changed[dir] = true
	}
	for dir := range changed {
		if err := localfs.IgnoreMissing(localfs.SyncFolder(filepath.Join(b.dir, dir))); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) Close() {
	b.release()
	b.unlock()
}
