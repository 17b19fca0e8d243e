package localfs

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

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
func WriteIn(lake Lake, path string, fill func(io.Writer) error) error {
	return writeFile(lake, path, fill, RenameNew)
}

// ReplaceIn is WriteIn for a path that may be taken.
func ReplaceIn(lake Lake, path string, fill func(io.Writer) error) error {
	return writeFile(lake, path, fill, os.Rename)
}

func writeFile(lake Lake, path string, fill func(io.Writer) error, rename func(from, to string) error) error {
	temporary := TemporaryPath(filepath.Dir(path))
	file, err := lake.Create(temporary, os.O_WRONLY)
	if err != nil {
		return err
	}
	if err = cmp.Or(Fill(file, fill), file.Close()); err == nil {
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
