package cache

import (
	"bytes"
	"context"
	"os"
	"sync"
)

type differingKey struct{}

// Comparing returns a context in which what bypasses the cache is compared with its mirror, which may be from
// before a repair. removeDiffering is for when the server's bytes have proved sound, as otherwise a mirror may be the last good copy.
func Comparing(ctx context.Context) (_ context.Context, removeDiffering func()) {
	differing := new(sync.Map)
	return context.WithValue(ctx, differingKey{}, differing), func() {
		for path := range differing.Range {
			_ = os.Remove(path.(string))
		}
	}
}

// heldCopy is a mirror's file, and the blocks that it had when it was opened.
type heldCopy struct {
	sparse
	has       []bool
	differing *sync.Map
}

// copyOf returns nil if there is none to compare with.
func (c *Cache) copyOf(ctx context.Context, origin Origin, size int64) *heldCopy {
	differing, isWanted := ctx.Value(differingKey{}).(*sync.Map)
	if c == nil || !isWanted {
		return nil
	}
	dir, err := c.dir()
	if err != nil {
		return nil
	}
	key := keyOf(origin.Name())
	s, isFound := findSparse(key.path(dir, mirrorSuffix), key)
	if !isFound {
		return nil
	}
	held := &heldCopy{s, make([]bool, blocksIn(s.size)), differing}
	if _, err := s.share(held.has); err != nil || s.size != size {
		differing.Store(s.file.Name(), nil)
		_ = s.file.Close()
		return nil
	}
	return held
}

func (h *heldCopy) expect(data []byte, offset int64) {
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
