package cache

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"sync"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
)

// Origin is bytes on a server that never change.
type Origin interface {
	// Name tells them from all others.
	Name() string
	// Size fails if they are gone.
	Size(ctx context.Context) (int64, error)
	// Fetch writes a range of them to w.
	Fetch(ctx context.Context, w io.Writer, offset, size int64) error
}

// boot is part of a mirror's key, as a machine that has lost power may have kept the mark of a block but not its bytes.
var boot = sync.OnceValue(func() string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return rand.Text()
	}
	return string(id)
})

func keyOf(name string) Key { return xxh3.HashString128(boot() + name).Bytes() }

type bypassKey struct{}

// Bypass returns a context for work that must see what servers hold, or that is not worth keeping.
func Bypass(ctx context.Context) context.Context { return context.WithValue(ctx, bypassKey{}, true) }

func (c *Cache) isBypassed(ctx context.Context) bool {
	return c == nil || ctx.Value(bypassKey{}) != nil
}

// Mirror opens an origin through the cache, or if that is nil, bypassed or cannot be written to, directly.
func (c *Cache) Mirror(ctx context.Context, origin Origin) (storage.Object, error) {
	if !c.isBypassed(ctx) {
		if m, err := c.openMirror(ctx, origin); err != nil {
			return nil, err
		} else if m != nil {
			lookups.Add(1, "fetched", map[bool]string{true: "hit", false: "miss"}[m.isWhole.Load()])
			object := &mirrored{direct: direct{ctx: ctx, origin: origin, size: m.size}}
			object.use(m)
			return object, nil
		}
	}
	size, err := origin.Size(ctx)
	if err != nil {
		return nil, err
	}
	return &direct{ctx: ctx, origin: origin, size: size, copy: c.copyOf(ctx, origin, size)}, nil
}

// Spool is a local file that is on its way to a server. It ends with Close.
type Spool struct {
	*os.File
	cache *Cache // nil if it is not to be kept
	dir   string
}

// NewSpool makes one in the cache's folder, or if the cache is nil, among the temporary files.
func (c *Cache) NewSpool(ctx context.Context) (s Spool, err error) {
	if s.dir = os.TempDir(); c != nil {
		if s.dir, err = c.dir(); err != nil {
			return s, err
		}
	}
	if c.isBypassed(ctx) {
		s.File, err = localfs.Scratch(s.dir)
	} else {
		s.cache = c
		s.File, err = newPartial(s.dir)
	}
	return s, err
}

// IsKept reports whether Keep does anything.
func (s Spool) IsKept() bool { return s.cache != nil }

// Keep makes the file the whole mirror of the origin that has a name.
func (s Spool) Keep(name string) {
	if s.cache != nil {
		s.cache.mutex.Lock()
		s.cache.guessRoom()
		s.cache.mutex.Unlock()
		s.cache.admit(s.dir, s.File, keyOf(name).path(s.dir, mirrorSuffix))
	}
}

// Close removes the file, unless it has been kept.
func (s Spool) Close() {
	if s.cache != nil {
		_ = os.Remove(s.Name())
	}
	_ = s.File.Close()
}

// Forget removes the mirror of an origin that is gone. The cache may be nil.
func (c *Cache) Forget(name string) {
	if c == nil {
		return
	}
	if dir, err := c.dir(); err == nil {
		_ = os.Remove(keyOf(name).path(dir, mirrorSuffix))
	}
}
