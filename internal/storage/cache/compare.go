package cache

import (
	"bytes"
	"context"
	"os"
	"sync"
)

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
