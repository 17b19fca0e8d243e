// Package output writes the files of an export, so that one that is killed leaves nothing that passes for data.
//
// A local file has no name until it is whole. Where that cannot be, it has a hidden name that its writer keeps locked,
// and the next export to the same folder removes it. A folder whose files must appear one by one holds a marker
// meanwhile, on which Parquet readers fail. Files and folders, hidden ones too, get the modes that the umask allows.
package output

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"lakefs-mount/internal/storage/localfs"
)

// CreateFile puts a whole file at a local path, or fails with fs.ErrExist. The caller syncs the folder.
func CreateFile(path string, fill func(io.Writer) error) error {
	sweep(filepath.Dir(path))
	file := openUnnamed(filepath.Dir(path), path)
	if file == nil {
		return createHidden(path, fill)
	}
	defer func() { _ = file.Close() }() // it is synced
	if err := localfs.Fill(file, fill); err != nil {
		return err
	}
	return link(file, path)
}

// openUnnamed returns a file with no name on the filesystem of dir, or nil if there can be none. Its errors name path.
func openUnnamed(dir, path string) *os.File {
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o666)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), path)
	if _, err := os.Stat(procPath(file)); err != nil {
		_ = file.Close()
		return nil
	}
	return file
}

// procPath leads to an open file. Linking by the descriptor itself takes a privilege on older kernels.
func procPath(file *os.File) string { return fmt.Sprint("/proc/self/fd/", file.Fd()) }

func link(unnamed *os.File, path string) error {
	if err := unix.Linkat(unix.AT_FDCWD, procPath(unnamed), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW); err != nil {
		return &fs.PathError{Op: "create", Path: path, Err: err}
	}
	return nil
}

func createHidden(path string, fill func(io.Writer) error) error {
	file, err := createLocked(func() (*os.File, error) { return openNew(localfs.TemporaryPath(filepath.Dir(path))) })
	if err != nil {
		return err
	}
	hidden := file.Name()
	defer func() { _, _ = file.Close(), os.Remove(hidden) }() // its lock keeps sweeps away until it has its name
	if err := localfs.Fill(file, fill); err != nil {
		return err
	}
	// Unlike a rename that replaces nothing, a link is atomic on NFS too. There, one that succeeded may report that it failed.
	err = os.Link(hidden, path)
	switch {
	case err == nil || isSameFile(hidden, path):
		return nil
	case errors.Is(err, fs.ErrExist):
		return err
	}
	return localfs.RenameNew(hidden, path)
}

func openNew(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
