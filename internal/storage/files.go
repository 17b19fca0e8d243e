package storage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"lakefs-mount/internal/storage/localfs"
)

// Put writes a whole file in the mode Exclusive or Replace.
func Put(ctx context.Context, backend Backend, name string, mode WriteMode, fill func(io.Writer) error) error {
	w, err := backend.Create(ctx, name, WriteOptions{Mode: mode})
	if err != nil {
		return err
	}
	if ctx.Err() == nil {
		err = fill(w)
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		w.Abort()
		return err
	}
	return w.Commit()
}

// SizeOf returns an object's size. Unlike Stat, it does not ask the server about a cached object.
func SizeOf(ctx context.Context, store Store, name string) (int64, error) {
	object, err := store.Open(ctx, name)
	if err != nil {
		return 0, err
	}
	return object.Size(), object.Close()
}

// Names returns the sorted names, from the root, of a folder's entries, including files that are still being written.
// A missing folder has none.
func Names(ctx context.Context, backend Backend, folder string) (names []string, err error) {
	uploads, err := Unfinished(ctx, backend, folder) // before the listing, which shows an upload that finishes meanwhile
	if err != nil {
		return nil, err
	}
	entries, err := backend.List(ctx, folder)
	for _, entry := range append(entries, uploads...) {
		child, _, _ := strings.Cut(entry.Name, "/")
		names = append(names, path.Join(folder, child))
	}
	slices.Sort(names)
	return slices.Compact(names), localfs.IgnoreMissing(err)
}

// Unfinished is Uploader.Unfinished for any backend.
func Unfinished(ctx context.Context, backend Backend, folder string) ([]Entry, error) {
	if uploader, ok := As[Uploader](backend); ok {
		return uploader.Unfinished(ctx, folder)
	}
	return nil, nil
}

// Written returns when each of a folder's entries was written, by its name from the root. It leaves out unfinished uploads.
func Written(ctx context.Context, backend Backend, folder string) (map[string]time.Time, error) {
	entries, err := backend.List(ctx, folder)
	if localfs.IgnoreMissing(err) != nil {
		return nil, err
	}
	_, isFlat := As[Flat](backend)
	times := map[string]time.Time{}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name)
		if entry.Modified.IsZero() && !isFlat {
			if entry.Info, err = backend.Stat(ctx, name); errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		times[name] = entry.Modified
	}
	return times, nil
}

// IsFolder reports whether a name is a folder. For a missing name, the error may be fs.ErrNotExist.
func IsFolder(ctx context.Context, backend Backend, name string) (bool, error) {
	if flat, ok := As[Flat](backend); ok {
		return flat.HasFolder(ctx, name)
	}
	info, err := backend.Stat(ctx, name)
	return info.IsFolder, err
}

// IsFile reports whether a name is taken by anything but a folder. It fails only if the backend is unreachable.
func IsFile(ctx context.Context, backend Backend, name string) (bool, error) {
	if flat, ok := As[Flat](backend); ok {
		return flat.HasFile(ctx, name)
	}
	info, err := backend.Stat(ctx, name)
	if IsUnreachable(err) {
		return false, err
	}
	return err == nil && !info.IsFolder, nil
}

// Refetcher is an Object whose bytes are downloaded, so that they may be damaged while the server's bytes are sound.
type Refetcher interface {
	// Refetch drops all downloaded bytes, from the cache too, so that later reads ask the server.
	Refetch()
}

// Refetch drops the downloaded bytes of an object. It returns false for an object that is not downloaded.
func Refetch(object io.ReaderAt) bool {
	downloaded, is := object.(Refetcher)
	if is {
		downloaded.Refetch()
	}
	return is
}

// Reread calls verify, which reads from an object and checks the bytes. If a downloaded object fails
// the check, Reread downloads it again and tries once more. Bytes that fail the check are never kept.
func Reread(object io.ReaderAt, verify func() error) error {
	isRefetched := func(err error) bool { return err != nil && !IsUnreachable(err) && Refetch(object) }
	err := verify()
	if isRefetched(err) {
		err = verify()
		isRefetched(err)
	}
	return err
}
