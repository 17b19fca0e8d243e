package cache

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/storage"
)

// Wrap returns a store that reads a backend's files through a cache, and keeps the objects that it writes there.
// files returns the cache. While that is nil, bypassed or cannot be written to, reads go straight to the backend.
func Wrap(backend storage.Backend, files func() *Cache) storage.Store { return store{backend, files} }

type store struct {
	storage.Backend
	files func() *Cache
}

func (s store) Unwrap() storage.Backend { return s.Backend }

func (s store) Open(ctx context.Context, name string) (storage.Object, error) {
	return s.files().open(ctx, remoteFile{s.Backend, name, nil})
}

func (s store) OpenVersion(ctx context.Context, name string, info storage.Info) (storage.Object, error) {
	return s.files().open(ctx, remoteFile{s.Backend, name, &info})
}

func (s store) ScratchDir() (string, error) {
	if c := s.files(); c != nil {
		return c.dir()
	}
	return os.TempDir(), nil
}

func (s store) Delete(ctx context.Context, name string) error {
	bypassOf(ctx).forget(remoteFile{s.Backend, name, nil})
	if c := s.files(); c != nil {
		if dir, err := c.dir(); err == nil {
			_ = os.Remove(remoteFile{s.Backend, name, nil}.key().path(dir, mirrorSuffix))
		}
	}
	return s.Backend.Delete(ctx, name)
}

// Create keeps only Unique files, since any other file may be replaced.
func (s store) Create(ctx context.Context, name string, options storage.WriteOptions) (_ storage.Writer, err error) {
	c := s.files()
	if options.ScratchDir, err = s.ScratchDir(); err != nil {
		return nil, err
	} else if options.Mode != storage.Unique || c.isBypassed(ctx) {
		return s.Backend.Create(ctx, name, options)
	}
	w := &keepingWriter{cache: c, dir: options.ScratchDir, key: remoteFile{s.Backend, name, nil}.key()}
	if w.copy, err = newPartial(w.dir); err != nil {
		return nil, err
	}
	options.Copy = w.copy
	if w.Writer, err = s.Backend.Create(ctx, name, options); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

// keepingWriter copies what it writes to a file, which becomes the object's mirror on Commit.
type keepingWriter struct {
	storage.Writer
	copy  *os.File
	cache *Cache
	dir   string
	key   Key
}

func (w *keepingWriter) Write(data []byte) (int, error) {
	if n, err := w.copy.Write(data); err != nil {
		return n, err
	}
	return w.Writer.Write(data)
}

func (w *keepingWriter) Commit() error {
	defer w.close()
	if err := w.Writer.Commit(); err != nil {
		return err
	}
	w.cache.mutex.Lock()
	w.cache.guessRoom(w.dir)
	w.cache.mutex.Unlock()
	w.cache.admit(w.dir, w.copy, w.key.path(w.dir, mirrorSuffix))
	return nil
}

func (w *keepingWriter) Abort() {
	w.Writer.Abort()
	w.close()
}

func (w *keepingWriter) close() { _, _ = os.Remove(w.copy.Name()), w.copy.Close() }

// remoteFile is one content of a backend's file.
type remoteFile struct {
	backend storage.Backend
	name    string
	version *storage.Info // nil for a file that never changes
}

// bootID is part of a mirror's key, because after a loss of power the mark of a block may have survived without its bytes.
var bootID = sync.OnceValue(func() string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return rand.Text()
	}
	return string(id)
})

func (f remoteFile) key() Key {
	identity := f.backend.Locate(f.name)
	if f.version != nil {
		identity = fmt.Sprintln(identity, cmp.Or(f.version.ETag, f.version.Modified.String()), f.version.Size)
	}
	return xxh3.HashString128(bootID() + identity).Bytes()
}

func (f remoteFile) size(ctx context.Context) (int64, error) {
	if f.version != nil {
		return f.version.Size, nil
	}
	info, err := f.backend.Stat(ctx, f.name)
	return info.Size, err
}

func (f remoteFile) fetch(ctx context.Context, w io.Writer, offset, size int64) error {
	r := storage.Range{Offset: offset, Size: size}
	if f.version != nil {
		r.ETag = f.version.ETag
	}
	return f.backend.Fetch(ctx, f.name, r, w)
}

func (c *Cache) open(ctx context.Context, remote remoteFile) (storage.Object, error) {
	if !c.isBypassed(ctx) {
		if m, err := c.openMirror(ctx, remote); err != nil {
			return nil, err
		} else if m != nil {
			object := &mirrored{direct: direct{ctx: ctx, remote: remote, size: m.size}}
			object.use(m)
			if err := m.needFirstRead(ctx); err != nil {
				return nil, errors.Join(err, object.Close())
			}
			return object, nil
		}
	}
	first, err := bypassOf(ctx).open(ctx, remote)
	if err != nil {
		return nil, err
	}
	object := &direct{ctx: ctx, remote: remote, size: first.size, copy: c.copyOf(ctx, remote, first.size)}
	object.first.Store(&first)
	return object, nil
}
