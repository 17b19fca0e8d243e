package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
)

// Local is a store in a folder of this machine. Its value is the folder's path, and the folder's parent is the lake.
type Local string

func (l Local) path(name string) string { return filepath.Join(string(l), name) }

// Create implements Store.
func (l Local) Create(_ context.Context, name string) (Writer, error) {
	lake := localfs.LakeOf(string(l))
	file, err := localfs.InFolder(lake, filepath.Dir(l.path(name)), func() (*os.File, error) { return lake.Create(l.path(name), os.O_WRONLY) })
	if err != nil {
		return nil, err
	}
	return &localfs.FileWriter{File: file}, nil
}

// Sync implements Store. It covers the folder's own name too, which may be new.
func (l Local) Sync(_ context.Context, folder string) error {
	return errors.Join(localfs.SyncFolder(l.path(folder)), localfs.SyncFolder(string(l)))
}

// Open implements Store.
func (l Local) Open(_ context.Context, name string) (Object, error) {
	file, err := os.Open(l.path(name))
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return localObject{file, info.Size()}, nil
}

// List implements Store.
func (l Local) List(_ context.Context, folder string) ([]string, error) {
	entries, err := os.ReadDir(l.path(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = path.Join(folder, entry.Name())
	}
	return names, err
}

// Delete implements Store. A folder goes with its last object.
func (l Local) Delete(_ context.Context, name string) error {
	if err := os.Remove(l.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = unix.Rmdir(filepath.Dir(l.path(name))) // fails while it has others
	return nil
}

type localObject struct {
	*os.File
	size int64
}

func (o localObject) Size() int64                 { return o.size }
func (o localObject) Local(int64, int64) *os.File { return o.File }
