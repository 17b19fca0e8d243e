package foreign

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/internal/storage/output"
)

// local is the side of a folder on this machine. Its value is the absolute path.
type local string

func (l local) String() string { return string(l) }

func (l local) Path(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(string(l), name)
}

// PathOf leaves out S3, so that whoever can write to a local folder cannot put the reader's credentials to use.
func (local) PathOf(u *url.URL) (string, bool) {
	return u.Path, u.Scheme == "file" && (u.Host == "" || u.Host == "localhost")
}

func (local) AtOnce() int                             { return 1 }
func (local) Forget()                                 {}
func (local) distrust(string)                         {}
func (local) Preload(context.Context, []string) error { return nil }

func (local) open(ctx context.Context, path string) (storage.Object, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() { // opening a pipe would wait for ever
		return nil, errors.New("it is not a regular file")
	}
	return storage.Local("/").Open(ctx, path)
}

func (l local) read(ctx context.Context, path string, limit int64) ([]byte, error) {
	object, err := l.open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = object.Close() }()
	if object.Size() > limit {
		return nil, tooLarge(limit)
	}
	data := make([]byte, object.Size())
	_, err = io.ReadFull(io.NewSectionReader(object, 0, object.Size()), data)
	return data, err
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it has more than %d bytes, which is the limit", limit)
}

func (local) stat(_ context.Context, path string) (Info, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Info{}, err
	}
	return Info{Size: info.Size(), Modified: info.ModTime().UnixNano(), IsFolder: info.IsDir()}, nil
}

func (l local) statAll(ctx context.Context, paths []string, visit func(int, Info, error) error) error {
	for i, path := range paths {
		info, err := l.stat(ctx, path)
		if err := visit(i, info, err); err != nil {
			return err
		}
	}
	return nil
}

// stamp serves for the entries of a folder too.
func (local) stamp(_ context.Context, path string) (Stamp, error) {
	now := time.Now()
	info, err := os.Stat(path)
	if err != nil {
		return Stamp{}, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	changed, tick := time.Unix(stat.Ctim.Unix()), 20*time.Millisecond
	if changed.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	return Stamp{Info{Size: stat.Size, Modified: changed.UnixNano()}, stat.Ino, now.Sub(changed) > tick}, nil
}

func (l local) hasFolder(ctx context.Context, path string) (bool, error) {
	info, err := l.stat(ctx, path)
	return info.IsFolder, err
}

func (local) list(_ context.Context, path string) ([]Entry, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	found, err := dir.ReadDir(-1)
	entries := make([]Entry, len(found))
	for i, e := range found {
		entries[i] = Entry{e.Name(), e.IsDir(), e.Type()&fs.ModeSymlink != 0}
	}
	return entries, err
}

func (l local) tree(context.Context) (func(context.Context, string) ([]Entry, error), error) {
	return l.list, nil
}

// localListing asks the disk for all but whether the folder has changed.
type localListing struct {
	folder Folder
	dir    string
	stamp  Stamp
}

func (l local) watch(ctx context.Context, dir string) (Listing, error) {
	return (&localListing{folder: Folder{l}, dir: dir}).Renew(ctx, Ends{})
}

func (l *localListing) Renew(ctx context.Context, _ Ends) (Listing, error) {
	stamp, err := l.folder.Stamp(ctx, l.dir)
	if err != nil {
		return nil, err
	} else if l.stamp.Holds(stamp) {
		return l, nil
	}
	return &localListing{l.folder, l.dir, stamp}, nil
}

func (l *localListing) Names(ctx context.Context) ([]string, error) {
	entries, err := l.folder.List(ctx, l.dir)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name
	}
	return names, err
}

func (l *localListing) Stat(ctx context.Context, name string) Info {
	info, _ := l.folder.stat(ctx, l.folder.Path(name))
	return info
}

func (l local) Put(_ context.Context, name string, fill func(io.Writer) error) error {
	path := l.Path(name)
	if err := output.CreateFile(path, fill); err != nil {
		return err
	} else if err := localfs.SyncFolder(filepath.Dir(path)); err != nil {
		return fmt.Errorf("%w (%w)", err, ErrInDoubt)
	}
	return nil
}

func (l local) Replace(_ context.Context, name string, fill func(io.Writer) error) error {
	return localfs.ReplaceFile(l.Path(name), fill)
}
