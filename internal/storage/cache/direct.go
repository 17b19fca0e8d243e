package cache

import (
	"bytes"
	"context"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// direct is a remote file that is read from its server, and not cached.
type direct struct {
	ctx    context.Context
	remote remoteFile
	size   int64
	copy   *cachedCopy             // to compare with, or nil
	first  atomic.Pointer[opening] // nil if there is none, or it has been dropped

	mutex      sync.Mutex
	smallReads int
	windows    *simplelru.LRU[int64, []byte] // by offset; see readNear
}

func (d *direct) Size() int64               { return d.size }
func (*direct) Local(int64, int64) *os.File { return nil }

func (d *direct) Close() error {
	if d.copy == nil {
		return nil
	}
	return d.copy.file.Close()
}

func (d *direct) Refetch() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.windows = nil
	d.first.Store(nil)
	bypassOf(d.ctx).forget(d.remote)
}

// clip returns the part of a buffer that a read at offset fills, and the error that the read returns.
func (d *direct) clip(buffer []byte, offset int64) ([]byte, error) {
	if offset < 0 {
		return nil, os.ErrInvalid
	} else if left := max(d.size-offset, 0); left < int64(len(buffer)) {
		return buffer[:left], io.EOF
	}
	return buffer, nil
}

func (d *direct) ReadAt(buffer []byte, offset int64) (int, error) {
	buffer, end := d.clip(buffer, offset)
	read := d.readNear
	if len(buffer) == 0 {
		return 0, end
	}
	rest := buffer
	if first := d.first.Load(); first != nil {
		n := first.read(buffer, offset)
		d.copy.expect(buffer[:n], offset)
		if rest, offset = buffer[n:], offset+int64(n); len(rest) == 0 {
			return len(buffer), end
		}
	}
	if len(rest) > blockBytes {
		read = d.fetch
	}
	if err := read(rest, offset); err != nil {
		return 0, err
	}
	return len(buffer), end
}

func (d *direct) fetch(buffer []byte, offset int64) error {
	fetched := bytes.NewBuffer(buffer[:0:len(buffer)])
	err := d.remote.fetch(d.ctx, fetched, offset, int64(len(buffer)))
	copy(buffer, fetched.Bytes()) // moves nothing, unless the backend has made the Buffer grow
	if err == nil {
		d.copy.expect(buffer, offset)
	}
	return err
}

// readNear serves a small read. After a few, it fetches a whole window, since small reads such as those of an index's blocks lie close together.
func (d *direct) readNear(buffer []byte, offset int64) error {
	const windowBytes, maxWindows, exactReads = 1 << 20, 3, 4 // a footer takes three reads
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.smallReads++; d.smallReads <= exactReads {
		return d.fetch(buffer, offset)
	} else if d.windows == nil {
		d.windows, _ = simplelru.NewLRU[int64, []byte](maxWindows, nil)
	}
	start := offset / windowBytes * windowBytes
	window, found := d.windows.Get(start)
	if !found {
		window = make([]byte, min(windowBytes+blockBytes, d.size-start)) // a small read that starts in the window ends in it
		if err := d.fetch(window, start); err != nil {
			return err
		}
		d.windows.Add(start, window)
	}
	copy(buffer, window[offset-start:])
	return nil
}

type differingKey struct{}

// Comparing returns a context in which bytes that bypass the cache are compared with their mirror, which may predate a repair.
// Call removeDiffering only once the server's bytes have proved sound, since otherwise a mirror may be the last good copy.
func Comparing(ctx context.Context) (_ context.Context, removeDiffering func()) {
	differing := new(sync.Map)
	return context.WithValue(ctx, differingKey{}, differing), func() {
		for path := range differing.Range {
			_ = os.Remove(path.(string))
		}
	}
}

// cachedCopy is a mirror's file, and the blocks that it had when it was opened.
type cachedCopy struct {
	sparse
	has       []bool
	differing *sync.Map
}

// copyOf opens the mirror to compare a file with. It returns nil if there is no mirror, or ctx is not from Comparing.
func (c *Cache) copyOf(ctx context.Context, remote remoteFile, size int64) *cachedCopy {
	differing, isWanted := ctx.Value(differingKey{}).(*sync.Map)
	if c == nil || !isWanted {
		return nil
	}
	dir, err := c.dir()
	if err != nil {
		return nil
	}
	key := remote.key()
	s, isFound := findSparse(key.path(dir, mirrorSuffix), key)
	if !isFound {
		return nil
	}
	held := &cachedCopy{s, make([]bool, blocksIn(s.size)), differing}
	if _, err := s.share(held.has); err != nil || s.size != size {
		differing.Store(s.file.Name(), nil)
		_ = s.file.Close()
		return nil
	}
	return held
}

// expect notes the mirror as differing if it holds other bytes than data at offset.
func (h *cachedCopy) expect(data []byte, offset int64) {
	if h == nil {
		return
	}
	own := make([]byte, min(len(data), blockBytes))
	for len(data) > 0 {
		n := min(len(data), blockBytes-int(offset%blockBytes))
		if h.has[offset/blockBytes] {
			if _, err := h.file.ReadAt(own[:n], offset); err != nil || !bytes.Equal(own[:n], data[:n]) {
				h.differing.Store(h.file.Name(), nil)
				return
			}
		}
		data, offset = data[n:], offset+int64(n)
	}
}
