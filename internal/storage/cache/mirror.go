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
func (c *Cache) openMirror(ctx context.Context, remote remoteFile) (*mirror, error) {
	dir, err := c.dir()
	if err != nil {
		return nil, nil //nolint:nilerr // reading needs no cache
	}
	key := remote.key()
	path := key.path(dir, mirrorSuffix)
	defer c.lockKey(key)()
	if m := c.join(key); m != nil {
		if m.hasName() {
			markUsed(path)
		} else if _, err := remote.size(ctx); err != nil { // a purge may have removed the mirror and the remote file
			return nil, errors.Join(err, m.leave())
		}
		return m, nil
	}
	s, isFound := findSparse(path, key)
	if markUsed(path); !isFound {
		size, err := remote.size(ctx)
		if err != nil {
			return nil, err
		}
		if s, isFound = c.makeSparse(dir, key, size); !isFound {
			return nil, nil
		}
	}
	blocks := blocksIn(s.size)
	m := &mirror{
		sparse: s, cache: c, dir: dir, key: key, remote: remote, users: 1,
		has: make([]bool, blocks), asked: make([]bool, blocks), coming: make([]*fetch, blocks), changed: make(chan struct{}),
	}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.shareMarks()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.mirrors[key] = m
	return m, nil
}

func findSparse(path string, key Key) (_ sparse, isFound bool) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return sparse{}, false
	}
	s, err := openSparse(file, key)
	if err != nil {
		_ = file.Close()
	}
	return s, err == nil
}

// makeSparse creates a mirror's file. A file larger than the cache gets no name, and lasts only while it is open.
func (c *Cache) makeSparse(dir string, key Key, size int64) (_ sparse, isMade bool) {
	file, err := newPartial(dir)
	if err != nil {
		return sparse{}, false
	}
	s, err := newSparse(file, key, size)
	if err != nil || size > c.limit || os.Rename(file.Name(), key.path(dir, mirrorSuffix)) != nil {
		_ = os.Remove(file.Name())
	}
	if err != nil {
		_ = file.Close()
	}
	return s, err == nil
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
	defer m.cache.lockKey(m.key)()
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
