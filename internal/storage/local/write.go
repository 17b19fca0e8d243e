package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
)

// Create implements storage.Backend.
func (s Store) Create(_ context.Context, name string, options storage.WriteOptions) (storage.Writer, error) {
	path := s.Locate(name)
	if options.Mode == storage.Unique {
		file, err := localfs.Lake(filepath.Dir(string(s))).CreateWithParents(path, os.O_WRONLY)
		if err != nil {
			return nil, err
		}
		return objectWriter{localfs.WriteBehind(file), file}, nil
	}
	dir, place := filepath.Dir(path), os.Rename
	if options.Mode == storage.Exclusive {
		sweep(dir)
		if file := openUnnamed(dir, path); file != nil {
			return &atomicWriter{localfs.WriteBehind(file), file, "", path, func(_, to string) error { return link(file, to) }}, nil
		}
		place = linkTemporary
	}
	file, err := createLocked(func() (*os.File, error) { return openNew(localfs.TemporaryPath(dir)) })
	if err != nil {
		return nil, err
	}
	return &atomicWriter{localfs.WriteBehind(file), file, file.Name(), path, place}, nil
}

// objectWriter writes a file under its final name.
type objectWriter struct {
	io.Writer
	file *os.File
}

func (w objectWriter) Commit() error { return errors.Join(w.file.Sync(), w.file.Close()) }
func (w objectWriter) Abort()        { _ = w.file.Close() }

// atomicWriter writes a file that gets its name only when it is whole.
type atomicWriter struct {
	io.Writer
	file      *os.File // stays open until it has its name, since its lock keeps sweeps away
	temporary string   // empty if the file has no name
	path      string
	place     func(temporary, path string) error
}

func (w *atomicWriter) Commit() error {
	err := w.file.Sync()
	if err == nil {
		err = w.place(w.temporary, w.path)
	}
	if w.Abort(); err != nil {
		return err
	}
	if err := localfs.SyncFolder(filepath.Dir(w.path)); err != nil {
		return fmt.Errorf("%w (%w)", err, storage.ErrInDoubt)
	}
	return nil
}

func (w *atomicWriter) Abort() {
	if _ = w.file.Close(); w.temporary != "" {
		_ = os.Remove(w.temporary)
	}
}

// openUnnamed returns a file with no name on the filesystem of dir, or nil if that is not possible. The file's errors name path.
func openUnnamed(dir, path string) *os.File {
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o666)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), path)
	if _, err := os.Stat(localfs.DescriptorPath(file)); err != nil {
		_ = file.Close()
		return nil
	}
	return file
}

// link names an unnamed file. It goes through /proc, since linking by the descriptor itself takes a privilege on older kernels.
func link(unnamed *os.File, path string) error {
	if err := unix.Linkat(unix.AT_FDCWD, localfs.DescriptorPath(unnamed), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW); err != nil {
		return &fs.PathError{Op: "create", Path: path, Err: err}
	}
	return nil
}

// linkTemporary gives a temporary file its final name, unless that is taken. Unlike a rename that
// replaces nothing, a link is atomic on NFS too. There, a link that succeeded may report a failure.
func linkTemporary(temporary, path string) error {
	switch err := os.Link(temporary, path); {
	case err == nil || isSameFile(temporary, path):
		return nil
	case errors.Is(err, fs.ErrExist):
		return err
	}
	return localfs.RenameNew(temporary, path)
}

func openNew(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
