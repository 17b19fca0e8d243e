package localfs

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
)

type file struct {
	open   *atomic.Int64
	closes atomic.Int32
}

func (f *file) Close() error {
	f.open.Add(-1)
	f.closes.Add(1)
	return nil
}

func TestFilesStayWithinThePoolAndOpenWhileInUse(t *testing.T) {
	const capacity, users = 10, 4
	pool, slots := &Pool{Capacity: capacity}, make([]Slot[*file], 50)
	var open atomic.Int64
	opener := func() (*file, *Pool, int64, error) { //nolint:unparam // Use asks for this signature
		open.Add(1)
		return &file{open: &open}, pool, 1, nil
	}
	pinned := map[*file]func(){}
	for i := range slots {
		use, _ := slots[i].Use(opener)
		if unpin := use.Pin(); unpin != nil {
			pinned[use.File] = unpin
		}
		use.Release()
	}
	if len(pinned) != capacity/2 || open.Load() != capacity {
		t.Fatalf("%d files are pinned and %d open", len(pinned), open.Load())
	}

	var using sync.WaitGroup
	for seed := range uint64(users) {
		using.Go(func() {
			rng := rand.New(rand.NewPCG(seed, 0))
			for range 2000 {
				use, _ := slots[rng.IntN(len(slots))].Use(opener)
				if rng.IntN(10) == 0 {
					use.Retire()
				}
				if use.File.closes.Load() > 0 || open.Load() > capacity+3*users {
					t.Errorf("a file in use has been closed %d times, and %d are open", use.File.closes.Load(), open.Load())
				}
				use.Release()
			}
		})
	}
	using.Wait()
	for i := range slots {
		slots[i].Close()
	}
	for f, unpin := range pinned {
		before := f.closes.Load()
		if unpin(); before != 0 || f.closes.Load() != 1 {
			t.Errorf("a pinned file was closed %d times, and %d once unpinned", before, f.closes.Load())
		}
	}
	if open.Load() != 0 || pool.load != 0 {
		t.Errorf("%d files are left open, with a load of %d", open.Load(), pool.load)
	}
}
