// Package local is the storage backend for a folder of this machine.
//
// A lake's objects get the permissions of the lake, which is the parent of the store's folder. All other files and
// folders, temporary ones too, get the permissions that the umask allows.
//
// An exported file has no name until it is whole (O_TMPFILE, then linkat). Where the filesystem cannot do that, the
// file has a temporary name and its writer keeps it locked. The next export to the same folder removes unlocked ones.
package local

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
)

// Store is a storage.Store and an export.Stager. Its value is the path of its root.
type Store string

// Locate implements storage.Backend.
func (s Store) Locate(name string) string {
	if name == "" {
		return string(s)
	}
	return filepath.Join(string(s), name)
}

// ScratchDir implements storage.Store.
func (s Store) ScratchDir() (string, error) { return string(s), nil }

// Stat implements storage.Backend.
func (s Store) Stat(_ context.Context, name string) (storage.Info, error) {
	info, err := os.Stat(s.Locate(name))
	if err != nil {
		return storage.Info{}, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	return storage.Info{
		Size: info.Size(), Modified: info.ModTime(), Inode: stat.Ino, Changed: stat.Ctim.Nano(),
		IsFolder: info.IsDir(), IsSpecial: !info.IsDir() && !info.Mode().IsRegular(),
	}, nil
}

// List implements storage.Backend. It does not stat the entries.
func (s Store) List(_ context.Context, folder string) ([]storage.Entry, error) {
	dir, err := os.OpenFile(s.Locate(folder), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	found, err := dir.ReadDir(-1)
	entries := make([]storage.Entry, len(found))
	for i, e := range found {
		entries[i] = storage.Entry{Name: e.Name(), Info: storage.Info{IsFolder: e.IsDir()}, IsLink: e.Type()&fs.ModeSymlink != 0}
	}
	return entries, err
}

// Open implements storage.Store. An open file stays readable after it is deleted.
func (s Store) Open(_ context.Context, name string) (storage.Object, error) {
	file, err := os.Open(s.Locate(name))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return object{file, info.Size()}, nil
}

type object struct {
	*os.File
	size int64
}

func (o object) Size() int64                 { return o.size }
func (o object) Local(int64, int64) *os.File { return o.File }

// OpenVersion implements storage.Store.
func (s Store) OpenVersion(ctx context.Context, name string, info storage.Info) (storage.Object, error) {
	if info.IsFolder || info.IsSpecial { // opening a pipe would wait for ever
		return nil, errors.New("it is not a regular file")
	}
	return s.Open(ctx, name)
}

// ReadFile implements storage.Backend.
func (s Store) ReadFile(ctx context.Context, name string, limit int64) ([]byte, error) {
	info, err := s.Stat(ctx, name)
	if err != nil {
		return nil, err
	}
	file, err := s.OpenVersion(ctx, name, info)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if file.Size() > limit {
		return nil, storage.TooLarge(limit)
	}
	data := make([]byte, file.Size())
	_, err = io.ReadFull(io.NewSectionReader(file, 0, file.Size()), data)
	return data, err
}

// Fetch implements storage.Backend.
func (s Store) Fetch(ctx context.Context, name string, r storage.Range, w io.Writer) error {
	file, err := s.Open(ctx, name)
	if err != nil {
		return err
	}
	_, err = io.CopyN(w, io.NewSectionReader(file, r.Offset, r.Size), r.Size)
	return cmp.Or(err, file.Close())
}

// Sync implements storage.Backend. It syncs the root too, since the folder itself may be new.
func (s Store) Sync(_ context.Context, folder string) error {
	return errors.Join(localfs.SyncFolder(s.Locate(folder)), localfs.SyncFolder(string(s)))
}

// Rename implements storage.Renamer.
func (s Store) Rename(_ context.Context, from, to string) error {
	return os.Rename(s.Locate(from), s.Locate(to))
}

// Delete implements storage.Backend. A folder below the root is removed with its last file.
func (s Store) Delete(_ context.Context, name string) error {
	if err := localfs.IgnoreMissing(os.Remove(s.Locate(name))); err != nil {
		return err
	}
	if folder := filepath.Dir(name); folder != "." {
		_ = syscall.Rmdir(s.Locate(folder)) // fails while the folder has other files
	}
	return nil
}
