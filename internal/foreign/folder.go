package foreign

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/view"
)

// Folder is the absolute path of a table. It is a reader's only way to
// files, whose names are relative to it or absolute. Its errors are a *view.SourceError.
type Folder string

// Path returns a file's whole path.
func (f Folder) Path(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(string(f), name)
}

// Fault blames a file for an error.
func (f Folder) Fault(name string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.As(err, new(*view.SourceError)) {
		return err
	}
	if ofPath, is := errors.AsType[*fs.PathError](err); is && ofPath.Path == f.Path(name) {
		err = ofPath.Err
	}
	return &view.SourceError{Path: f.Path(name), Cause: err}
}

// IsMissing reports whether an error is that of a source's file which does not exist.
func IsMissing(err error) bool {
	fault, is := errors.AsType[*view.SourceError](err)
	return is && fault.IsMissing()
}

// Open opens a regular file.
func (f Folder) Open(ctx context.Context, name string) (storage.Object, error) {
	if info, err := f.Stat(ctx, name); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() { // opening a pipe would wait for ever
		return nil, f.Fault(name, errors.New("it is not a regular file"))
	}
	object, err := storage.Local("/").Open(ctx, f.Path(name))
	return object, f.Fault(name, err)
}

// Read returns a file of at most limit bytes.
func (f Folder) Read(ctx context.Context, name string, limit int64) ([]byte, error) {
	object, err := f.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = object.Close() }()
	if object.Size() > limit {
		return nil, f.Fault(name, fmt.Errorf("it has %d bytes and the limit is %d", object.Size(), limit))
	}
	data := make([]byte, object.Size())
	_, err = io.ReadFull(io.NewSectionReader(object, 0, object.Size()), data)
	return data, f.Fault(name, err)
}

// Stat describes a file or a folder.
func (f Folder) Stat(_ context.Context, name string) (fs.FileInfo, error) {
	info, err := os.Stat(f.Path(name))
	return info, f.Fault(name, err)
}

// List returns the entries of a folder, in no order.
func (f Folder) List(_ context.Context, name string) ([]fs.DirEntry, error) {
	dir, err := os.OpenFile(f.Path(name), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, f.Fault(name, err)
	}
	defer func() { _ = dir.Close() }()
	entries, err := dir.ReadDir(-1)
	return entries, f.Fault(name, err)
}

// Stamp tells the states of a file, or of a folder's entries, apart.
type Stamp struct {
	inode         uint64
	size, changed int64
	isSettled     bool
}

// Stamp is to be taken before what it stands for is read.
func (f Folder) Stamp(ctx context.Context, name string) (Stamp, error) {
	now := time.Now()
	info, err := f.Stat(ctx, name)
	if err != nil {
		return Stamp{}, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	changed, tick := time.Unix(stat.Ctim.Unix()), 20*time.Millisecond
	if changed.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	return Stamp{stat.Ino, stat.Size, changed.UnixNano(), now.Sub(changed) > tick}, nil
}

// Holds reports whether nothing can have changed between two stamps. A second change within one tick of the disk's clock leaves no trace.
func (s Stamp) Holds(later Stamp) bool { return s.isSettled && s == later }
