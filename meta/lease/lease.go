// Package lease lets the processes that use a lake tell each other what they are using.
//
// A lease is on a range of numbers under a name, and ends at the latest with its process. Leases never
// wait for each other. A lease can be seen where there is none, but not missed while its holder is heard from.
package lease

import (
	"context"
	"sync"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta/kv"
)

// MaxNumber is the greatest number that can be leased.
const MaxNumber = 1<<numberBits - 1

// Registry is where leases are taken. Its methods, and those of its claims, are given the transaction
// of the lake that they are called in, or nil. If a lease is taken in a View and an Update looks at
// the board, then either the Update sees the lease, or the View sees the Update.
type Registry interface {
	// Open returns a claim with no leases.
	Open() (Group, error)
	// Taken returns the numbers of a name that anyone has leased.
	Taken(ctx context.Context, tx kv.Tx, name string) (manifest.SpanSet, error)
}

// Group is some leases that end together. It is for one goroutine at a time.
type Group interface {
	// Take adds one. Someone who may only read the lake may go without.
	Take(ctx context.Context, tx kv.Tx, name string, span manifest.Span) error
	Close()
}

// Holder has some leases, which end together. Its zero value has none, and it may be used from several goroutines.
type Holder struct {
	mutex sync.Mutex
	held  map[Registry]held
}

type held struct {
	Group
	taken map[string]manifest.SpanSet
}

// Take adds a lease, unless the holder has it.
func (h *Holder) Take(ctx context.Context, b Registry, tx kv.Tx, name string, span manifest.Span) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.held[b].Group == nil {
		claim, err := b.Open()
		if err != nil {
			return err
		}
		if h.held == nil {
			h.held = map[Registry]held{}
		}
		h.held[b] = held{claim, map[string]manifest.SpanSet{}}
	}
	taken := h.held[b].taken[name]
	if taken.Covers(span) {
		return nil
	}
	err := h.held[b].Take(ctx, tx, name, span)
	if err == nil {
		taken.Add(span)
		h.held[b].taken[name] = taken
	}
	return err
}

// Has reports whether the holder has leased all of a span.
func (h *Holder) Has(b Registry, name string, span manifest.Span) bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.held[b].taken[name].Covers(span)
}

// Release ends the leases. The holder may take others.
func (h *Holder) Release() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, claim := range h.held {
		claim.Close()
	}
	h.held = nil
}
