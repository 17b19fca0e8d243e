package cache

import (
	"bytes"
	"context"
	"testing"

	"lakefs-mount/internal/storage"
)

// peeking is a server that is a storage.Peeker. Its replies break off after cutAt bytes.
type peeking struct {
	*server
	cutAt int64
}

func (p peeking) Peek(_ context.Context, _ string, offset, most int64) ([]byte, int64, error) {
	p.requests.Add(1)
	size := int64(len(p.data))
	return bytes.Clone(p.data[min(offset, size):min(offset+most, offset+p.cutAt, size)]), size, nil
}

func TestTheRequestThatOpensAFileBringsItsFirstRead(t *testing.T) {
	const whole = 1 << 30
	for name, test := range map[string]struct {
		size, offset, length int
		cutAt, requests      int64
	}{
		"a small file":             {100, 0, 100, whole, 1},
		"several blocks":           {3*blockBytes + 1, 0, 3*blockBytes + 1, whole, 1},
		"the end of a large file":  {20*blockBytes + 500, 20*blockBytes + 100, 400, whole, 1},
		"a slice across blocks":    {20 * blockBytes, 5*blockBytes - 10, 20, whole, 1},
		"a reply that breaks off":  {3 * blockBytes, 0, 3 * blockBytes, blockBytes + 9, 2},
		"a range beyond the end":   {100, 0, 5 * blockBytes, whole, 1},
		"a reply without any byte": {100, 0, 100, 0, 2},
	} {
		for way, ctx := range map[string]context.Context{"cached": t.Context(), "bypassed": Bypass(t.Context())} {
			s, c := newServer("a", test.size), process(t.TempDir(), 1<<30)
			store := Wrap(peeking{s, test.cutAt}, func() *Cache { return c })
			first := storage.Range{Offset: int64(test.offset), Size: int64(test.length)}
			storage.Prefetch(ctx, store, []storage.Want{{Range: first}, {Range: first}})
			object, err := store.Open(storage.WithFirstRead(ctx, first), "")
			if err != nil {
				t.Fatal(err)
			}
			if s.expect(t, object, test.offset, test.length); s.requests.Load() != test.requests {
				t.Errorf("%s, %s: %d requests; want %d", name, way, s.requests.Load(), test.requests)
			}
			s.expect(t, object, 0, test.size)
			_ = object.Close()
		}
	}
}

func TestAJobThatBypassesTheCacheFetchesAgainAfterRefetch(t *testing.T) {
	s := newServer("a", 100)
	store := Wrap(peeking{s, 100}, func() *Cache { return nil })
	ctx := storage.WithFirstRead(Bypass(t.Context()), storage.Range{Size: 100})
	for range 2 {
		object, err := store.Open(ctx, "")
		if err != nil {
			t.Fatal(err)
		}
		s.expect(t, object, 0, 100)
		s.data[0]++
		storage.Refetch(object)
		s.expect(t, object, 0, 100)
	}
}
