package storage

import (
	"context"
	"iter"
	"sync"

	"lakefs-mount/internal/base"
)

// Peeker is a backend on a server whose replies tell a file's size along with some of its bytes.
type Peeker interface {
	// Peek returns a file's size, and at most most bytes from an offset on. It returns fewer if the file ends or the reply breaks off.
	Peek(ctx context.Context, name string, offset, most int64) (data []byte, size int64, err error)
}

// SmallBytes is the size up to which an object is best fetched whole. A second round trip would take longer than these bytes do.
const SmallBytes = 512 << 10

// MaxFirstRead is the most bytes that Open fetches for WithFirstRead.
const MaxFirstRead = 4 << 20

type firstReadKey struct{}

// WithFirstRead returns a context in which Open also fetches a range of a file on a server. The request that finds the file
// brings these bytes, so a small file costs one round trip. The range may go beyond the file's end.
func WithFirstRead(ctx context.Context, r Range) context.Context {
	r.Size = min(r.Size, MaxFirstRead)
	return context.WithValue(ctx, firstReadKey{}, r)
}

// FirstRead returns the range of WithFirstRead, or an empty range.
func FirstRead(ctx context.Context) Range {
	r, _ := ctx.Value(firstReadKey{}).(Range)
	return r
}

// Want is a range of an object that will soon be read.
type Want struct {
	Object string
	Range
}

// A Prefetcher starts a few items ahead, since a reader may want only the first rows, and goes further as the reader does.
const (
	leastItemsAhead, mostItemsAhead = 16, 128
	mostBytesAhead                  = 16 << 20
)

// ParallelRequests is how many small requests to a server are worth having under way at once.
const ParallelRequests = 64

// prefetchSlots bounds the requests of all the process's Prefetchers.
var prefetchSlots = make(chan struct{}, ParallelRequests)

// Prefetcher hides a server's latency from a reader that works through a list of items in order. It opens the objects of the
// next items in the background, so that the reader finds them in the cache. It ignores errors, which the reader then meets itself.
//
// Reach is safe for concurrent use. A nil Prefetcher does nothing. An idle one holds no goroutine, and may be dropped without Close.
type Prefetcher struct {
	ctx     context.Context
	stopped context.Context // not a child of ctx, which would then keep it in memory
	stop    context.CancelFunc
	store   Store
	count   int
	wants   func(item int) []Want
	running sync.WaitGroup

	mutex   sync.Mutex
	next    int          // the first item that has not been requested
	ahead   []prefetched // the requested items that the reader has not passed
	bytes   int64        // of those items
	passed  int          // how many requested items the reader has passed
	started map[Want]bool
}

type prefetched struct {
	item  int
	wants []Want
}

// IsRemote reports whether a store's objects are on a server. Every backend on a server must therefore be a Peeker.
func IsRemote(store Store) bool {
	_, is := As[Peeker](store)
	return is
}

// NewPrefetcher returns a Prefetcher for count items, or nil if the store is not on a server.
func NewPrefetcher(ctx context.Context, store Store, count int, wants func(item int) []Want) *Prefetcher {
	if !IsRemote(store) {
		return nil
	}
	p := &Prefetcher{ctx: ctx, store: store, count: count, wants: wants, started: map[Want]bool{}}
	p.stopped, p.stop = context.WithCancel(context.Background())
	return p
}

// Reach says that the reader is about to read an item. It does not wait.
func (p *Prefetcher) Reach(item int) {
	if p == nil {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for ; len(p.ahead) > 0 && p.ahead[0].item < item; p.ahead = p.ahead[1:] {
		for _, w := range p.ahead[0].wants {
			p.bytes -= w.Size
			delete(p.started, w)
		}
		p.passed++
	}
	window := min(leastItemsAhead+4*p.passed, mostItemsAhead)
	for p.next = max(p.next, item); p.next < p.count && len(p.ahead) < window && p.bytes < mostBytesAhead; p.next++ {
		var own []Want
		for _, w := range p.wants(p.next) {
			if w.Size = min(w.Size, MaxFirstRead); !p.started[w] {
				own, p.started[w], p.bytes = append(own, w), true, p.bytes+w.Size
				p.running.Go(func() { p.fetch(w) })
			}
		}
		if own != nil {
			p.ahead = append(p.ahead, prefetched{p.next, own})
		}
	}
}

func (p *Prefetcher) fetch(w Want) {
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	defer context.AfterFunc(p.stopped, cancel)()
	select {
	case prefetchSlots <- struct{}{}:
		defer func() { <-prefetchSlots }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil || p.stopped.Err() != nil {
		return
	}
	switch object, err := p.store.Open(WithFirstRead(ctx, w.Range), w.Object); {
	case err == nil:
		_ = object.Close()
	case IsUnreachable(err): // more requests would only add to a failing server's load
		p.stop()
	}
}

// Close drops the requests that have not begun, and waits for the others.
func (p *Prefetcher) Close() {
	if p != nil {
		p.stop()
		p.running.Wait()
	}
}

// Prefetching yields items as slices.All does, while a Prefetcher fetches what the next items want.
func Prefetching[T any](ctx context.Context, store Store, items []T, wants func(T) []Want) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		p := NewPrefetcher(ctx, store, len(items), func(i int) []Want { return wants(items[i]) })
		defer p.Close()
		for i, item := range items {
			if p.Reach(i); !yield(i, item) {
				return
			}
		}
	}
}

// Prefetch fetches some ranges into the cache side by side, for a reader whose order is not known, and waits for them.
func Prefetch(ctx context.Context, store Store, wants []Want) {
	if p := NewPrefetcher(ctx, store, 0, nil); p != nil {
		defer p.Close()
		_ = base.Parallel(p.ctx, len(wants), ParallelRequests, func(_ context.Context, i int) error {
			p.fetch(wants[i])
			return nil
		})
	}
}
