// Package tablefolder finds and watches the files that the log of an attached table names. Every
// request goes to a storage.Store. It adds only what a lake's own files never need, because another program owns these files:
//
//   - a log's paths and URLs, which may lead outside the table, but never to another backend ([Folder.Path])
//   - errors that name the file to blame ([Folder.Fault])
//   - cheap polling for new commits ([Listing], [Stamp])
//   - on a server, a memory of what listings have said, which spares a request for each file that is opened
package tablefolder

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/backends"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/local"
)

// Folder is a table's folder, and a reader's only way to files. A name is relative to the folder, or a whole path.
// No name leads to another backend than the folder's. The error of a read is a *view.ExternalFileError, unless storage.IsUnreachable.
type Folder struct {
	store storage.Store
	files func() *cache.Cache
	root  string // an absolute path, or a URL
	host  string // the start of a root on a server, like "s3://bucket"
	stats statCache
}

// At returns the folder at a local path or a URL. files gives the cache for a folder on a server.
func At(location string, files func() *cache.Cache) (Folder, error) {
	if !backends.IsURL(location) {
		absolute, err := filepath.Abs(location)
		return Local(absolute), err
	}
	store, err := backends.Open(location, files)
	if err != nil {
		return Folder{}, err
	}
	host, _ := splitHost(store.Locate(""))
	return Folder{store: store, files: files, root: store.Locate(""), host: host, stats: newStatCache()}, nil
}

// Local returns the folder at an absolute path.
func Local(dir string) Folder {
	return Folder{store: local.Store(dir), root: dir, stats: newStatCache()}
}

// splitHost splits a URL after its host. A local path has no host.
func splitHost(location string) (host, path string) {
	scheme, rest, isURL := strings.Cut(location, "://")
	if !isURL || strings.Contains(scheme, "/") {
		return "", location
	}
	host, path, _ = strings.Cut(rest, "/")
	return scheme + "://" + host, "/" + path
}

func (f Folder) String() string { return f.root }

// Store returns the store whose root is the folder.
func (f Folder) Store() storage.Store { return f.store }

// IsRemote reports whether the folder is on a server.
func (f Folder) IsRemote() bool { return f.host != "" }

// Path returns a file's whole path. On a server, a name that starts with a slash is on the same host, as in a URI.
func (f Folder) Path(name string) string {
	host := f.host
	if other, rest := splitHost(name); f.IsRemote() && other != "" && f.reaches(other) {
		host, name = other, rest
	} else if !path.IsAbs(name) {
		name = f.root[len(host):] + "/" + name
	}
	if name = path.Clean(name); name == "/" && f.IsRemote() {
		return host
	}
	return host + name
}

func (f Folder) reaches(host string) bool {
	scheme, name, _ := strings.Cut(host, "://")
	resolved, ok := f.PathOf(&url.URL{Scheme: scheme, Host: name})
	return ok && resolved == host
}

// PathOf returns the whole path of a file that a log names by a URL, unless the URL is of another backend.
func (f Folder) PathOf(file *url.URL) (path string, isInReach bool) {
	return backends.Resolve(f.root, file)
}

var credentials = base.LazyRegexp(`://([^/]*:.*|[^/]*)@`)

// Redacted returns a URL from a log without its user and password, for a message.
func Redacted(location string) string { return credentials().ReplaceAllString(location, "://***@") }

// locate returns the store that has a file, and the file's name there.
func (f Folder) locate(name string) (storage.Store, string) {
	if name != "." && fs.ValidPath(name) { // the usual case, and much cheaper
		return f.store, name
	}
	path := f.Path(name)
	if rest, ok := strings.CutPrefix(path, f.root); ok && (rest == "" || rest[0] == '/') {
		return f.store, strings.TrimPrefix(rest, "/")
	}
	host, path := splitHost(path)
	store, _ := backends.Open(cmp.Or(host, "/"), f.files) // Path has checked the host
	return store, path[1:]
}

// Fault blames a file for an error, unless the error is a server's failure or a cancellation.
func (f Folder) Fault(name string, err error) error {
	if failed, is := errors.AsType[fetchError](err); is { // a parser may have taken it for damage
		return failed.error
	} else if err == nil || storage.IsUnreachable(err) || errors.As(err, new(*view.ExternalFileError)) {
		return err
	}
	path := f.Path(name)
	if ofPath, is := errors.AsType[*fs.PathError](err); is && ofPath.Path == path {
		err = ofPath.Err
	}
	f.stats.Remove(path)
	return &view.ExternalFileError{Path: path, Cause: err}
}

// IsMissing reports whether an error says that a table's file does not exist.
func IsMissing(err error) bool {
	fault, is := errors.AsType[*view.ExternalFileError](err)
	return is && fault.IsMissing()
}

// Open opens a regular file that its format never replaces.
func (f Folder) Open(ctx context.Context, name string) (storage.Object, error) {
	info, err := f.statSince(ctx, name, time.Now().Add(-trustFor))
	if err != nil {
		return nil, f.Fault(name, err)
	}
	store, key := f.locate(name)
	object, err := store.OpenVersion(ctx, key, info)
	if err != nil || !f.IsRemote() {
		return object, f.Fault(name, err)
	}
	return fetched{object, f, name}, nil
}

// fetched is an open file on a server. Unlike a local file, it may be deleted or replaced before it is read.
type fetched struct {
	storage.Object
	folder Folder
	name   string
}

// fetchError carries the error of a read through a parser, so that Fault can return it unchanged.
type fetchError struct{ error }

func (e fetchError) Unwrap() error { return e.error }

func (o fetched) ReadAt(buffer []byte, offset int64) (int, error) {
	n, err := o.Object.ReadAt(buffer, offset)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	o.folder.stats.Remove(o.folder.Path(o.name))
	return n, fetchError{o.folder.Fault(o.name, err)}
}

func (o fetched) Refetch() { storage.Refetch(o.Object) }

// Preload downloads some files into the cache, in parallel. It fails only if the server does.
func (f Folder) Preload(ctx context.Context, names []string) error {
	if !f.IsRemote() {
		return nil
	}
	return f.Each(len(names), func(i int) error {
		object, err := f.Open(ctx, names[i])
		if err == nil {
			_, err = io.Copy(io.Discard, io.NewSectionReader(object, 0, object.Size()))
			_ = object.Close()
		}
		return ifUnreachable(err)
	})
}

func ifUnreachable(err error) error {
	if storage.IsUnreachable(err) {
		return err
	}
	return nil
}

// Read returns a file of at most limit bytes, as it is now.
func (f Folder) Read(ctx context.Context, name string, limit int64) ([]byte, error) {
	store, key := f.locate(name)
	data, err := store.ReadFile(ctx, key, limit)
	return data, f.Fault(name, err)
}

// HasFolder reports whether a name is a folder. In an object store, an empty folder does not exist.
func (f Folder) HasFolder(ctx context.Context, name string) (bool, error) {
	store, key := f.locate(name)
	has, err := storage.IsFolder(ctx, store, key)
	if err = f.Fault(name, err); IsMissing(err) {
		return false, nil
	}
	return has, err
}

// AtOnce returns how many files are worth waiting for at a time.
func (f Folder) AtOnce() int {
	if f.IsRemote() {
		return 16
	}
	return 1
}

// Each calls do with the numbers up to n, AtOnce at a time, and returns the error of the lowest number that fails.
func (f Folder) Each(n int, do func(i int) error) (err error) {
	if f.AtOnce() == 1 {
		for i := 0; i < n && err == nil; i++ {
			err = do(i)
		}
		return err
	}
	running, failed := errgroup.WithContext(context.Background())
	running.SetLimit(f.AtOnce())
	faults := make([]error, n)
	for i := 0; i < n && failed.Err() == nil; i++ {
		running.Go(func() error {
			faults[i] = do(i)
			return faults[i]
		})
	}
	_ = running.Wait()
	return cmp.Or(faults...)
}
