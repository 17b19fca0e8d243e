// Package localfs holds the helpers for files of this machine: the permissions of a lake's files ([Lake]), the file
// lock ([Lock], [RWLock]), durable and atomic writes, temporary files, and a bound on open descriptors ([Pool]).
//
// A lake's files get their owner, group and permissions from the lake's folder and its lake.json, not from the
// process's umask or identity. So no user's write locks another user out, and no file is more open than the lake.
// A new file or folder is private until it has those permissions.
//
// The kernel releases a lock when its holder dies. The next process therefore recognises the temporary files of a
// killed process by being able to lock them.
package localfs

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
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

// lakeOf returns the lake that a folder such as _data, _tmp or _cache belongs to, which is its parent.
func lakeOf(dir string) Lake { return Lake(filepath.Dir(dir)) }

// inFolder calls create, and makes dir if create fails for lack of it. Another process may
// remove an empty folder at any moment, so inFolder tries several times.
func inFolder(lake Lake, dir string, create func() (*os.File, error)) (*os.File, error) {
	const attempts = 10
	file, err := create()
	for i := 0; i < attempts && errors.Is(err, fs.ErrNotExist); i++ {
		if err = lake.MakeFolder(dir); err == nil {
			file, err = create()
		}
	}
	return file, err
}

// MakeWritableFolder makes a missing folder, with the access of its parent. It fails if this process cannot create files there.
func MakeWritableFolder(dir string) error {
	if err := lakeOf(dir).MakeFolder(dir); err != nil {
		return err
	}
	return unix.Access(dir, unix.W_OK|unix.X_OK)
}

// CreateWithParents is Create for a file whose folder may be missing, or be removed meanwhile.
func (l Lake) CreateWithParents(path string, flag int) (*os.File, error) {
	return inFolder(l, filepath.Dir(path), func() (*os.File, error) { return l.Create(path, flag) })
}

// NewFileIn creates a file in dir, and dir if need be. In a folder of a lake the file gets the lake's access; elsewhere it is private.
func NewFileIn(dir, name string) (*os.File, error) {
	return inFolder(lakeOf(dir), dir, func() (*os.File, error) {
		if lake := lakeOf(dir); lake.Exists() {
			return lake.Create(filepath.Join(dir, name), os.O_RDWR)
		}
		return os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE|os.O_EXCL, PrivateFile)
	})
}

// Scratch returns a new file in dir that has no name, so that not even a crash leaves it behind.
func Scratch(dir string) (*os.File, error) {
	file, err := inFolder(lakeOf(dir), dir, func() (*os.File, error) { return os.CreateTemp(dir, "scratch-") })
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// TemporaryPath returns an unused, hidden path in dir for a file or folder that is still being written.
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

// IsWithin reports whether path is dir or lies in it, after following links.
func IsWithin(path, dir string) bool { return strings.HasPrefix(RealPath(path)+"/", RealPath(dir)+"/") }

// DescriptorPath returns a path that leads to an open file or folder, even if that has been renamed or has no name.
func DescriptorPath(file *os.File) string { return fmt.Sprint("/proc/self/fd/", file.Fd()) }

// IgnoreMissing returns nil for fs.ErrNotExist, and any other error as it is.
func IgnoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// writeBehind starts writing a growing file to the disk, so that the final sync has little left to wait for.
type writeBehind struct {
	file             *os.File
	written, started int64
}

// WriteBehind returns a writer for a new file that the caller will sync.
func WriteBehind(file *os.File) io.Writer { return &writeBehind{file: file} }

func (w *writeBehind) Write(data []byte) (int, error) {
	const writeBackBytes = 4 << 20
	n, err := w.file.Write(data)
	if w.written += int64(n); w.written-w.started >= writeBackBytes {
		_ = unix.SyncFileRange(int(w.file.Fd()), w.started, w.written-w.started, unix.SYNC_FILE_RANGE_WRITE) // the sync reports errors
		w.started = w.written
	}
	return n, err
}

// Fill writes the contents of a new file and makes them durable. The file stays open.
func Fill(file *os.File, fill func(io.Writer) error) error {
	if err := fill(WriteBehind(file)); err != nil {
		return err
	}
	return file.Sync()
}

// WriteIn atomically creates a durable file with the lake's access. It fails with fs.ErrExist if the path is taken.
func WriteIn(lake Lake, path string, content []byte) error {
	return writeFile(lake.Create, path, content, RenameNew)
}

// ReplaceIn is WriteIn for a path that may be taken.
func ReplaceIn(lake Lake, path string, content []byte) error {
	return writeFile(lake.Create, path, content, os.Rename)
}

// WritePrivate is WriteIn for a file of mode 0600. If root writes it, it belongs to the lake's owner.
func WritePrivate(lake Lake, path string, content []byte) error {
	return writeFile(func(path string, flag int) (*os.File, error) {
		file, err := os.OpenFile(path, flag|os.O_CREATE|os.O_EXCL, PrivateFile)
		if a, _, accessErr := lake.Access(); err == nil && accessErr == nil {
			a.mode = PrivateFile
			a.Apply(file)
		}
		return file, err
	}, path, content, RenameNew)
}

func writeFile(create func(path string, flag int) (*os.File, error), path string, content []byte, rename func(from, to string) error) error {
	temporary := TemporaryPath(filepath.Dir(path))
	file, err := create(temporary, os.O_WRONLY)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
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

// IsFull reports whether an error comes from a full disk or quota.
func IsFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }
