// Package lease lets the processes of a lake tell vacuum and compaction what they are using.
//
// A lease covers a range of numbers under a name, and ends at the latest with its process. Leases never wait for each other. A
// registry may report a lease that has ended, but never misses a lease whose holder is alive and reachable.
package lease

import (
	"context"
	"slices"
	"sync"
	"time"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta/kv"
)

// MaxNumber is the greatest number that can be leased.
const MaxNumber = 1<<numberBits - 1

// Registry is where leases are taken. Its methods, and those of a Group, receive the metadata transaction that they are called in, or nil. If
// a View takes a lease and an Update reads the registry, then either the Update sees the lease, or the View sees the Update.
type Registry interface {
	// Open returns a group with no leases.
	Open() (Group, error)
	// Taken returns the numbers that any process has leased under a name.
	Taken(ctx context.Context, tx kv.Tx, name string) (manifest.SpanSet, error)
}

// Group is a set of leases that end together. It is for one goroutine at a time.
type Group interface {
	// Take adds leases. For a user who may only read the lake, it may succeed without taking them.
	Take(ctx context.Context, tx kv.Tx, leases ...Lease) error
	Close()
}

// Lease is a range of numbers under a name.
type Lease struct {
	Name string
	Span manifest.Span
}

// None is a Registry that nobody reads, so it keeps no lease.
type None struct{}

// Open implements Registry.
func (None) Open() (Group, error) { return noLeases{}, nil }

// Taken implements Registry.
func (None) Taken(context.Context, kv.Tx, string) (manifest.SpanSet, error) { return nil, nil }

// Holder holds leases that end together, in any number of registries. Its zero value is empty, and it is safe for concurrent use.
type Holder struct {
	mutex      sync.Mutex
	held       map[Registry]held
	extensions map[leased]*extension
}

type held struct {
	Group
	taken map[string]manifest.SpanSet
}

// Take adds a lease, unless the holder already has it.
func (h *Holder) Take(ctx context.Context, b Registry, tx kv.Tx, name string, span manifest.Span) error {
	return h.TakeAll(ctx, b, tx, Lease{name, span})
}

// TakeAll is Take for many leases, with one request to the registry.
func (h *Holder) TakeAll(ctx context.Context, b Registry, tx kv.Tx, leases ...Lease) error {
	if len(leases) == 0 {
		return nil
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.held[b].Group == nil {
		group, err := b.Open()
		if err != nil {
			return err
		}
		if h.held == nil {
			h.held = map[Registry]held{}
		}
		h.held[b] = held{group, map[string]manifest.SpanSet{}}
	}
	group := h.held[b]
	leases = slices.DeleteFunc(slices.Clone(leases), func(l Lease) bool { return group.taken[l.Name].Covers(l.Span) })
	if len(leases) == 0 {
		return nil
	}
	if err := group.Take(ctx, tx, leases...); err != nil {
		return err
	}
	for _, l := range leases {
		taken := group.taken[l.Name]
		taken.Add(l.Span)
		group.taken[l.Name] = taken
	}
	return nil
}

// Has reports whether the holder has leased all of a span.
func (h *Holder) Has(b Registry, name string, span manifest.Span) bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.held[b].taken[name].Covers(span)
}

// Term is how long vacuum spares a version that a reader has listed or opened.
// It must outlast open files, since cp -r holds nothing open between one file and the next.
const Term = time.Hour

// Timed holds leases for readers that never say when they have finished. It is safe for concurrent use.
type Timed struct {
	// Term is the shortest time that a lease lasts. A lease may last a sixth longer.
	Term time.Duration

	mutex  sync.Mutex
	holder *Holder
	closes time.Time
	expiry map[*Holder]*time.Timer
}

// Holder returns the holder for leases that are taken now.
func (t *Timed) Holder() *Holder {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if now, window := time.Now(), t.Term/6; t.holder == nil || now.After(t.closes) {
		holder := new(Holder)
		if t.holder, t.closes = holder, now.Add(window); t.expiry == nil {
			t.expiry = map[*Holder]*time.Timer{}
		}
		t.expiry[holder] = time.AfterFunc(window+t.Term, func() {
			t.mutex.Lock()
			delete(t.expiry, holder)
			t.mutex.Unlock()
			holder.Release()
		})
	}
	return t.holder
}

// Release ends all the leases before their term.
func (t *Timed) Release() {
	t.mutex.Lock()
	expiry := t.expiry
	t.holder, t.expiry = nil, nil
	t.mutex.Unlock()
	for holder, timer := range expiry {
		timer.Stop()
		holder.Release()
	}
}

type listerKey struct{}

// WithLister returns a context whose listings take their leases in the Timed that find returns. Only a listing that needs a lease calls find.
func WithLister(ctx context.Context, find func() *Timed) context.Context {
	return context.WithValue(ctx, listerKey{}, find)
}

// Lister returns the Timed of WithLister, or nil.
func Lister(ctx context.Context) *Timed {
	if find, isSet := ctx.Value(listerKey{}).(func() *Timed); isSet {
		return find()
	}
	return nil
}
