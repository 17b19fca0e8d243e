package foreign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/internal/storage/s3"
)

// Folder is a table's place, on this machine or on S3. It is a reader's only way to files, whose
// names are relative to it or whole paths, and it never leads from one of those sides to the other.
// The error of a read is a *view.SourceError, unless remote.IsOfTheWay.
type Folder struct{ side }

// side is what differs between the two. The methods in lower case take whole paths, and leave the blame to Folder.
type side interface {
	fmt.Stringer
	// Path returns a file's whole path.
	Path(name string) string
	// PathOf returns that of a file which a log names by a URL, unless that is out of reach.
	PathOf(*url.URL) (path string, isInReach bool)
	// AtOnce returns how many files are worth waiting for at a time.
	AtOnce() int
	// Forget is for when the table has been replaced, so that a name may have other bytes.
	Forget()
	// Preload makes some files quick to read. It fails only if a server does.
	Preload(ctx context.Context, names []string) error
	// Put writes a whole, durable file in a folder that exists, or fails with fs.ErrExist. After any error but ErrInDoubt, it is not there.
	Put(ctx context.Context, name string, fill func(io.Writer) error) error
	// Replace is Put for a name that may be taken.
	Replace(ctx context.Context, name string, fill func(io.Writer) error) error

	open(ctx context.Context, path string) (storage.Object, error)
	read(ctx context.Context, path string, limit int64) ([]byte, error)
	stat(ctx context.Context, path string) (Info, error)
	statAll(ctx context.Context, paths []string, visit func(i int, info Info, err error) error) error
	stamp(ctx context.Context, path string) (Stamp, error)
	hasFolder(ctx context.Context, path string) (bool, error)
	list(ctx context.Context, path string) ([]Entry, error)
	tree(ctx context.Context) (list func(ctx context.Context, path string) ([]Entry, error), err error)
	watch(ctx context.Context, dir string) (Listing, error)
	distrust(path string)
}

// ErrInDoubt marks a failed Put that may have made the file all the same.
var ErrInDoubt = s3.ErrInDoubt

var urlStart = base.LazyRegexp(`^([^/:]+):(?:[^/]*:)?/`)

// IsURL reports whether what a user gave is not meant as a local path.
func IsURL(place string) bool { return urlStart().MatchString(place) }

// At returns the folder at a local path or an s3:// URL. files gives the cache, which only the latter uses.
func At(place string, files func() *cache.Cache) (Folder, error) {
	if s3.IsURL(place) {
		root, err := s3.Parse(place)
		return Folder{&bucket{root: root, files: files}}, err
	} else if start := urlStart().FindStringSubmatch(place); start != nil { // the rest may hold a password
		return Folder{}, fmt.Errorf("a URL that starts with %.20q is not supported; give a local path, or s3://bucket/prefix, "+
			"with any server other than Amazon's in AWS_ENDPOINT_URL", start[1]+":")
	}
	absolute, err := filepath.Abs(place)
	return Local(absolute), err
}

// Local returns the folder at an absolute path.
func Local(dir string) Folder { return Folder{local(dir)} }

// OnS3 returns the folder's place there, if it has one.
func (f Folder) OnS3() (_ s3.Path, is bool) {
	if b, is := f.side.(*bucket); is {
		return b.root, true
	}
	return s3.Path{}, false
}

// Contains reports whether another folder is this one or lies in it, whatever links lead there.
func (f Folder) Contains(other Folder) bool {
	outer, isOuterOnS3 := f.OnS3()
	inner, isInnerOnS3 := other.OnS3()
	if isOuterOnS3 || isInnerOnS3 {
		return isOuterOnS3 && isInnerOnS3 && outer.Contains(inner)
	}
	return localfs.IsWithin(other.String(), f.String())
}

// Fault blames a file for an error, unless that is of the way to it.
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
	f.distrust(path)
	return &view.ExternalFileError{Path: path, Cause: err}
}

// IsMissing reports whether an error is that of a source's file which does not exist.
func IsMissing(err error) bool {
	fault, is := errors.AsType[*view.ExternalFileError](err)
	return is && fault.IsMissing()
}

// Open opens a regular file that its format never replaces.
func (f Folder) Open(ctx context.Context, name string) (storage.Object, error) {
	object, err := f.open(ctx, f.Path(name))
	return object, f.Fault(name, err)
}

// Read returns a file of at most limit bytes, as it is now.
func (f Folder) Read(ctx context.Context, name string, limit int64) ([]byte, error) {
	data, err := f.read(ctx, f.Path(name), limit)
	return data, f.Fault(name, err)
}

// Info describes a file. It differs between two contents, as far as can be told.
type Info struct {
	Size, Modified int64 // the latter in nanoseconds
	IsFolder       bool
	tag            string
}

// Stat describes a file, on S3 as it was when it was last listed or opened.
func (f Folder) Stat(ctx context.Context, name string) (Info, error) {
	info, err := f.stat(ctx, f.Path(name))
	return info, f.Fault(name, err)
}

// StatAll calls visit for each of some files in turn, with how it is now. A server's fault is returned, not visited.
func (f Folder) StatAll(ctx context.Context, names []string, visit func(i int, info Info, err error) error) error {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = f.Path(name)
	}
	return f.statAll(ctx, paths, func(i int, info Info, err error) error { return visit(i, info, f.Fault(names[i], err)) })
}

// HasFolder reports whether there is one at a name. On S3, an empty one does not exist.
func (f Folder) HasFolder(ctx context.Context, name string) (bool, error) {
	has, err := f.hasFolder(ctx, f.Path(name))
	if err = f.Fault(name, err); IsMissing(err) {
		return false, nil
	}
	return has, err
}

// Each calls do with the numbers up to n, AtOnce at a time, and returns the error of the first that fails.
func (f Folder) Each(n int, do func(i int) error) (err error) {
	if f.AtOnce() == 1 {
		for i := 0; i < n && err == nil; i++ {
			err = do(i)
		}
		return err
	}
	var running errgroup.Group
	var hasFailed atomic.Bool
	running.SetLimit(f.AtOnce())
	faults := make([]error, n)
	for i := 0; i < n && !hasFailed.Load(); i++ {
		running.Go(func() error {
			if faults[i] = do(i); faults[i] != nil {
				hasFailed.Store(true)
			}
			return nil
		})
	}
	_ = running.Wait()
	return cmp.Or(faults...)
}
