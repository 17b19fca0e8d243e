package versions

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/view"
)

// localOutlet is a path of this machine.
type localOutlet string

func (o localOutlet) String() string          { return string(o) }
func (o localOutlet) join(name string) outlet { return localOutlet(filepath.Join(string(o), name)) }

func (o localOutlet) isFolder(context.Context) (bool, error) {
	info, err := os.Stat(string(o))
	return err == nil && info.IsDir(), nil
}

func (o localOutlet) writeFile(_ context.Context, fill func(io.Writer) error) error {
	dest := string(o)
	if exists(dest) {
		return taken(o)
	}
	if err := os.MkdirAll(filepath.Dir(dest), 0o777); err != nil {
		return err
	}
	return storage.WriteFile(dest, fill)
}

// writeFolder lets fill write into a hidden folder, so that the outlet never shows a part of the rows.
func (o localOutlet) writeFolder(_ context.Context, fill func(int, addFile) error) error {
	dest := filepath.Clean(string(o))
	entries, err := os.ReadDir(dest)
	isNew, parent := errors.Is(err, fs.ErrNotExist), dest
	switch {
	case isNew:
		parent = filepath.Dir(dest)
	case errors.Is(err, syscall.ENOTDIR):
		return taken(o)
	case len(entries) > 0:
		return occupied(o, entries[0].Name())
	case err != nil:
		return err
	}
	hidden := storage.HiddenName(parent)
	if err := os.MkdirAll(hidden, 0o777); err != nil {
		return fmt.Errorf("cannot write to %s: %w", dest, err)
	}
	defer func() { _ = os.RemoveAll(hidden) }()
	if err := fill(1, addTo(hidden)); err != nil {
		return err
	}
	if isNew {
		if err = storage.SyncFolder(hidden); err == nil {
			err = storage.RenameNew(hidden, dest)
		}
	} else { // it may be a mount point, or someone's working directory
		entries, err = os.ReadDir(hidden)
		for i := 0; i < len(entries) && err == nil; i++ {
			err = storage.RenameNew(filepath.Join(hidden, entries[i].Name()), filepath.Join(dest, entries[i].Name()))
		}
	}
	if err != nil {
		return err
	}
	return storage.SyncFolder(parent)
}

func addTo(dir string) addFile {
	return func(ctx context.Context, name string, content view.Content) error {
		dest := filepath.Join(dir, name)
		if err := storage.CreateFile(dest, func(w io.Writer) error { return content.Copy(ctx, w) }); err != nil {
			return err
		}
		return os.Chtimes(dest, content.ModTime(), content.ModTime())
	}
}
