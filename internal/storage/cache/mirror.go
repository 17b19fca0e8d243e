package cache

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"lakefs-mount/internal/storage"
)

// mirror is the local copy of a remote file. All the file's readers in this process share it.
type mirror struct {
	sparse
	cache  *Cache
	dir    string
	key    Key
	remote remoteFile
	users  int // under the cache's mutex

	isWhole atomic.Bool
	ctx     context.Context // for the fetches; it ends when the last user leaves
	stop    context.CancelFunc
	fetches sync.WaitGroup

	mutex      sync.Mutex
	has, asked []bool        // by block: whether the file has it, and whether a reader has asked for it
	coming     []*fetch      // by block: the request that is fetching it
	changed    chan struct{} // closed and replaced when a fetch makes progress or ends
}

// openMirror opens or creates a file's mirror. It returns nil if the cache cannot hold a mirror.
func (c *Cache) openMirror(ctx context.Context, remote remoteFile) (m *mirror, _ error) {
	dir, err := c.dir()
	if err != nil {
		return nil, nil //nolint:nilerr // reading needs no cache
	}
	key := remote.key()
	err = c.busy.ask(key, func() (err error) {
		m, err = c.openLockedMirror(ctx, dir, key, remote)
		return err
	})
	return m, err
}

func (c *Cache) openLockedMirror(ctx context.Context, dir string, key Key, remote remoteFile) (_ *mirror, err error) {
	path := key.path(dir, mirrorSuffix)
	if m := c.join(key); m != nil {
		if m.hasName() {
			markUsed(path)
		} else if _, err := remote.size(ctx); err != nil { // a purge may have removed the mirror and the remote file
			return nil, errors.Join(err, m.leave())
		}
		countLookup(m.isWhole.Load())
		return m, nil
	}
	s, isFound := findSparse(path, key)
	if markUsed(path); !isFound {
		if s, err = c.makeSparse(ctx, dir, remote); s.file == nil {
			return nil, err
		}
	}
	blocks := blocksIn(s.size)
	m := &mirror{
		sparse: s, cache: c, dir: dir, key: key, remote: remote, users: 1,
		has: make([]bool, blocks), asked: make([]bool, blocks), coming: make([]*fetch, blocks), changed: make(chan struct{}),
	}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.shareMarks()
	countLookup(isFound && m.isWhole.Load())
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.mirrors[key] = m
	return m, nil
}

func countLookup(isHit bool) {
	lookups.Add(1, "fetched", map[bool]string{true: "hit", false: "miss"}[isHit])
}

func (c *Cache) join(key Key) *mirror {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	m := c.mirrors[key]
	if m != nil {
		m.users++
	}
	return m
}

func (m *mirror) leave() error {
	m.cache.mutex.Lock()
	m.users--
	isLast := m.users == 0
	if isLast && m.cache.mirrors[m.key] == m {
		delete(m.cache.mirrors, m.key)
	}
	m.cache.mutex.Unlock()
	if !isLast {
		return nil
	}
	m.stop()
	m.fetches.Wait()
	return m.file.Close()
}

// discard keeps the mirror from being opened again, by any process.
func (m *mirror) discard() {
	defer m.cache.busy.lock(m.key)()
	if m.hasName() {
		_ = os.Remove(m.key.path(m.dir, mirrorSuffix))
	}
	m.cache.mutex.Lock()
	defer m.cache.mutex.Unlock()
	if m.cache.mirrors[m.key] == m {
		delete(m.cache.mirrors, m.key)
	}
}

// shareMarks exchanges the marks with other processes. An error only makes them fetch some blocks again. The caller holds the mutex.
func (m *mirror) shareMarks() {
	if isWhole, _ := m.share(m.has); isWhole {
		m.isWhole.Store(true)
	}
}

// need waits until the mirror holds a range, which must not be empty.
func (m *mirror) need(ctx context.Context, offset, size int64) error {
	if m.isWhole.Load() {
		return nil
	}
	first, end := int(offset/blockBytes), blocksIn(offset+size)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	awaited := m.request(first, end)
	if awaited == nil {
		return nil
	}
	ctx, cancel := storage.WithGracePeriod(ctx)
	defer cancel()
	for block := first; block < end; {
		if m.has[block] {
			block++
			continue
		} else if err := awaited[block-first].err; err != nil {
			return err
		}
		changed := m.changed
		m.mutex.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		if m.mutex.Lock(); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// needFirstRead waits until the mirror holds the range of storage.WithFirstRead, unless it has no room for that.
func (m *mirror) needFirstRead(ctx context.Context) error {
	r := storage.FirstRead(ctx)
	if size := min(r.Size, m.size-r.Offset); size > 0 {
		if err := m.need(ctx, r.Offset, size); !errors.Is(err, errNoRoom) {
			return err
		}
	}
	return nil
}

// mirrored is a remote file that is read through its mirror.
type mirrored struct {
	direct
	mirror atomic.Pointer[mirror] // nil once reads go to the server

	replacing sync.Mutex
	used      []*mirror // all stay open until Close, since Local has handed out their files
}

var _ storage.Refetcher = (*mirrored)(nil)

func (o *mirrored) use(m *mirror) {
	o.used = append(o.used, m)
	o.mirror.Store(m)
}

func (o *mirrored) ReadAt(buffer []byte, offset int64) (int, error) {
	m := o.mirror.Load()
	wanted, end := o.clip(buffer, offset)
	if m == nil || len(wanted) == 0 {
		return o.direct.ReadAt(buffer, offset)
	}
	err := m.need(o.ctx, offset, int64(len(wanted)))
	if errors.Is(err, errNoRoom) {
		o.mirror.CompareAndSwap(m, nil) // or else each read would be requested twice
		return o.direct.ReadAt(buffer, offset)
	} else if err == nil {
		_, err = m.file.ReadAt(wanted, offset)
	}
	if err != nil {
		return 0, err
	}
	return len(wanted), end
}

func (o *mirrored) Local(offset, size int64) *os.File {
	m := o.mirror.Load()
	if m == nil || !m.isWhole.Load() && (size == o.size || !m.holds(offset, size)) {
		return nil
	}
	return m.file
}

// Refetch implements storage.Refetcher. The first call starts a new mirror, and after a second, reads go to the server.
func (o *mirrored) Refetch() {
	o.replacing.Lock()
	defer o.replacing.Unlock()
	o.direct.Refetch()
	o.mirror.Store(nil)
	if len(o.used) == 0 {
		return
	}
	last := o.used[len(o.used)-1]
	if last.discard(); len(o.used) > 1 {
		return
	}
	// An error is ignored here, since the next read meets it again.
	if m, _ := last.cache.openMirror(o.ctx, o.remote); m != nil && m.size == o.size {
		o.use(m)
	} else if m != nil {
		_ = m.leave()
	}
}

func (o *mirrored) Close() (err error) {
	o.replacing.Lock()
	defer o.replacing.Unlock()
	if len(o.used) == 0 {
		return os.ErrClosed
	}
	for _, m := range o.used {
		err = errors.Join(err, m.leave())
	}
	o.used = nil
	return err
}
