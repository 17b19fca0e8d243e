package view

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/parquetio"
)

func newTestCache(t *testing.T, limit int64) *Cache {
	c, dir := &Cache{Files: new(atomic.Pointer[cache.Cache])}, t.TempDir()
	c.Files.Store(cache.New(func() (string, error) { return dir, nil }, limit))
	return c
}

func TestAChunkThatIsMergedAgainAndAgainIsSpilled(t *testing.T) {
	const chunkBytes, rounds = 8 << 10, 6
	for limit, wantMerges := range map[int64][2]int{2 * chunkBytes: {spillingMerge, spillingMerge}, chunkBytes: {spillingMerge, rounds}} {
		c, m := newTestCache(t, limit), new(extentMap)
		var merges [2]int
		want := []byte(strings.Repeat("head", 3) + strings.Repeat("even", chunkBytes/4) + strings.Repeat("odd!", chunkBytes/4))
		_, _ = m.Write(want[:len(want)-2*chunkBytes])
		for i := range merges {
			data := want[m.size:][:chunkBytes]
			m.addMerged(&mergedChunk{size: chunkBytes, merge: func(context.Context, storage.Object) ([]byte, error) {
				merges[i]++
				return bytes.Clone(data), nil
			}})
		}
		r := &Reader{extentMap: m, merged: mergedReader{ctx: t.Context(), cache: c, extentMap: m}}
		for round := range rounds {
			pieces, done, err := r.Lend(make([]byte, len(want)), int64(round))
			if err != nil || !bytes.Equal(slices.Concat(pieces...), want[round:]) {
				t.Fatalf("read %d gives other bytes: %v", round, err)
			}
			done()
			for c.idle.Len() > 0 { // as if other chunks had needed the memory
				c.drop(c.idle.Remove(c.idle.Front()).(*heldChunk))
			}
		}
		if merges != wantMerges || c.heldBytes != 0 {
			t.Errorf("with %d bytes of disk, the chunks are merged %d times, and %d bytes stay held", limit, merges, c.heldBytes)
		}
		if err := r.Close(); err != nil || !errors.Is(r.merged.scratch.Close(), os.ErrClosed) {
			t.Errorf("the temporary file stays open: %v", err)
		}
	}
}

func TestKeepingAChunkDoesNotWaitForItsMerge(t *testing.T) {
	c, identity, data := newTestCache(t, 0), xxh3.Uint128{}, []byte("pages")
	m := c.keep(identity, parquetio.Outline{}, data)
	c.drop(c.idle.Remove(c.idle.Front()).(*heldChunk))
	held, err := c.hold(m, func() ([]byte, error) {
		c.keep(identity, parquetio.Outline{}, data) // the merge cannot end before this does
		return data, nil
	})
	if err != nil || held.users != 1 || c.heldBytes != cap(data) {
		t.Errorf("the chunk has %d users, and %d bytes are held: %v", held.users, c.heldBytes, err)
	}
}
