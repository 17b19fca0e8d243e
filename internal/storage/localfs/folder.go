package localfs

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// SyncFolder makes the entries of a local folder durable.
func SyncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// LakeOf takes the parent of a folder for its lake, as that of _data, _tmp and _cache is.
func LakeOf(dir string) Lake { return Lake(filepath.Dir(dir)) }

// InFolder calls create, making dir if that is what it lacks. Another process may
// remove an empty folder at any moment, so it tries more than once.
func InFolder(lake Lake, dir string, create func() (*os.File, error)) (*os.File, error) {
	const attempts = 10
	file, err := create()
	for i := 0; i < attempts && errors.Is(err, fs.ErrNotExist); i++ {
		if err = lake.MakeFolder(dir); err == nil {
			file, err = create()
		}
	}
	return file, err
}

// MakeWritableFolder makes a local folder if there is none, with the access of its parent, and fails if files cannot be made in it.
func MakeWritableFolder(dir string) error {
	if err := LakeOf(dir).MakeFolder(dir); err != nil {
		return err
	}
	return unix.Access(dir, unix.W_OK|unix.X_OK)
}

// NewFileIn makes a file in dir, and dir if need be. In a lake's folder it gets the lake's access, and elsewhere it is private.
func NewFileIn(dir, name string) (*os.File, error) {
	return InFolder(LakeOf(dir), dir, func() (*os.File, error) {
		if lake := LakeOf(dir); lake.Exists() {
			return lake.Create(filepath.Join(dir, name), os.O_RDWR)
		}
		return os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE|os.O_EXCL, PrivateFile)
	})
}

// Scratch returns a new file in dir that has no name, so that not even a crash leaves it behind.
func Scratch(dir string) (*os.File, error) {
	file, err := InFolder(LakeOf(dir), dir, func() (*os.File, error) { return os.CreateTemp(dir, "scratch-") })
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// WriteIn puts a whole, durable file with the lake's access at a path that is free, or leaves the path as it was.
func WriteIn(lake Lake, path string, fill func(io.Writer) error) error {
	return writeFile(lake, path, fill, RenameNew)
}

// ReplaceIn is WriteIn for a path that may be taken.
func ReplaceIn(lake Lake, path string, fill func(io.Writer) error) error {
	return writeFile(lake, path, fill, os.Rename)
}

// ReplaceFile is ReplaceIn for a path outside any lake.
func ReplaceFile(path string, fill func(io.Writer) error) error {
	return ReplaceIn("", path, fill)
}

func writeFile(lake Lake, path string, fill func(io.Writer) error, rename func(from, to string) error) error {
	temporary := TemporaryPath(filepath.Dir(path))
	err := createFile(lake, temporary, fill)
	if err == nil {
		err = rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary)
		return err
	}
	return SyncFolder(filepath.Dir(path))
}

// RenameNew is os.Rename, except that it fails with fs.ErrExist instead of replacing anything.
func RenameNew(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) { // the filesystem lacks the flag
		if _, err = os.Lstat(to); err != nil {
			return os.Rename(from, to)
		}
		err = fs.ErrExist
	}
	if err != nil {
		return &fs.PathError{Op: "create", Path: to, Err: err}
	}
	return nil
}

// createFile writes a new local file and makes its contents durable.
func createFile(lake Lake, path string, fill func(io.Writer) error) error {
	file, err := lake.Create(path, os.O_WRONLY)
	if err != nil {
		return err
	}
	w := &FileWriter{File: file}
	if err := fill(w); err != nil {
		w.Abort()
		return err
	}
	return w.Commit()
}

// TemporaryPath returns an unused path in dir for something that is not finished.
func TemporaryPath(dir string) string { return filepath.Join(dir, ".partial-"+rand.Text()) }

// RealPath makes a path absolute and follows its links, even where it ends in a dead mount or in nothing.
func RealPath(path string) string {
	path, _ = filepath.Abs(path) // fails only without a working directory, and then so does its use
	for range 40 {
		if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
			return resolved
		}
		parent := RealPath(filepath.Dir(path))
		target, err := os.Readlink(path)
		if err != nil {
			return filepath.Join(parent, filepath.Base(path))
		}
		if path = target; !filepath.IsAbs(target) {
			path = filepath.Join(parent, target)
		}
	}
	return path
}

// IsWithin reports whether a local path is a folder or lies in it, whatever links lead there.
func IsWithin(path, dir string) bool { return strings.HasPrefix(RealPath(path)+"/", RealPath(dir)+"/") }
