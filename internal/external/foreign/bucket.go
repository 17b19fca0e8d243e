package foreign

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/internal/storage/s3"
)

// bucket is the side of a folder on S3. Its whole paths are URLs.
//
// It remembers what the server has said of each object. The cache knows an object by its ETag, so one that
// has been replaced is never mixed with the old, and what is remembered decides only how soon that shows.
type bucket struct {
	root  s3.Path
	files func() *cache.Cache

	mutex  sync.Mutex
	seen   map[s3.Path]sighting
	listed int // how many of those the table is known to have
}

type sighting struct {
	s3.Info
	at time.Time
}

// trustFor is how long an object is opened without asking the server again. No format replaces those, but a repair does.
const trustFor = time.Minute

func (b *bucket) String() string { return b.root.String() }

// Path takes a name that starts with a slash to be in the same bucket, as a URI does.
func (b *bucket) Path(name string) string {
	object := b.root
	switch {
	case s3.IsURL(name):
		object = objectAt(name)
	case path.IsAbs(name):
		object.Key = name
	default:
		object.Key += "/" + name
	}
	object.Key = path.Clean("/" + object.Key)[1:]
	return object.String()
}

func objectAt(path string) s3.Path {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(path, "s3://"), "/")
	return s3.Path{Bucket: bucket, Key: key}
}

func (*bucket) PathOf(u *url.URL) (string, bool) {
	root, err := s3.Parse("s3://" + u.Host)
	return root.String() + u.Path, err == nil && u.User == nil && slices.Contains([]string{"s3", "s3a", "s3n"}, u.Scheme)
}

func (*bucket) AtOnce() int { return 16 }

func (b *bucket) Forget() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.seen, b.listed = nil, 0
}

func (b *bucket) distrust(path string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	delete(b.seen, objectAt(path))
}

// note remembers the objects among some entries of a folder.
func (b *bucket) note(folder s3.Path, entries ...s3.Entry) {
	const mostUnlisted = 1 << 17
	now := time.Now()
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.seen == nil || len(b.seen) > b.listed+mostUnlisted {
		b.seen = map[s3.Path]sighting{}
	}
	for _, e := range entries {
		if !e.IsFolder {
			b.seen[folder.Join(e.Name)] = sighting{e.Info, now}
		}
	}
}

// recall asks the server unless the object has been seen after some time.
func (b *bucket) recall(ctx context.Context, object s3.Path, since time.Time) (s3.Info, error) {
	b.mutex.Lock()
	last := b.seen[object]
	b.mutex.Unlock()
	if last.at.After(since) {
		return last.Info, nil
	}
	info, err := object.Stat(ctx)
	if err == nil {
		b.note(object, s3.Entry{Info: info})
	}
	return info, err
}

// infoOf keeps whole seconds, as only a listing tells more.
func infoOf(info s3.Info) Info {
	return Info{Size: info.Size, Modified: info.Modified.Truncate(time.Second).UnixNano(), tag: info.ETag}
}

func (b *bucket) stat(ctx context.Context, path string) (Info, error) {
	info, err := b.recall(ctx, objectAt(path), time.Time{})
	return infoOf(info), err
}

func (b *bucket) stamp(ctx context.Context, path string) (Stamp, error) {
	if objectAt(path).Key == "" { // a bucket is no object
		return Stamp{}, fs.ErrNotExist
	}
	info, err := objectAt(path).Stat(ctx)
	return Stamp{Info: infoOf(info), isSettled: err == nil}, err
}

func (b *bucket) read(ctx context.Context, path string, limit int64) ([]byte, error) {
	data, err := objectAt(path).Read(ctx, limit+1)
	if int64(len(data)) > limit {
		return nil, tooLarge(limit)
	}
	return data, err
}

func (b *bucket) open(ctx context.Context, path string) (storage.Object, error) {
	info, err := b.recall(ctx, objectAt(path), time.Now().Add(-trustFor))
	if err != nil {
		return nil, err
	}
	object, err := objectAt(path).Open(ctx, b.files(), &info)
	if err != nil {
		return nil, err
	}
	return fetched{object, b, path}, nil
}

// fetched is an open object, which unlike a local file may go or change before it is read.
type fetched struct {
	storage.Object
	bucket *bucket
	path   string
}

// fetchError is the fault of a read as a Folder gives it.
type fetchError struct{ error }

func (e fetchError) Unwrap() error { return e.error }

func (o fetched) ReadAt(buffer []byte, offset int64) (int, error) {
	n, err := o.Object.ReadAt(buffer, offset)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	o.bucket.distrust(o.path)
	return n, fetchError{Folder{o.bucket}.Fault(o.path, err)}
}

func (b *bucket) Preload(ctx context.Context, names []string) error {
	return Folder{b}.Each(len(names), func(i int) error {
		object, err := b.open(ctx, b.Path(names[i]))
		if err == nil {
			_, err = io.Copy(io.Discard, io.NewSectionReader(object, 0, object.Size()))
			_ = object.Close()
		}
		if storage.IsUnreachable(err) {
			return err
		}
		return nil
	})
}

func (b *bucket) Put(ctx context.Context, name string, fill func(io.Writer) error) error {
	return objectAt(b.Path(name)).Put(ctx, b.files(), fill)
}

func (b *bucket) Replace(ctx context.Context, name string, fill func(io.Writer) error) error {
	return objectAt(b.Path(name)).Replace(ctx, b.files(), fill)
}
