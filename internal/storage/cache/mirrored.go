package cache

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"lakefs-mount/internal/storage"
)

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
