package kv

import (
	"context"
	"sync"
)

// fence identifies a lock or a set of leases in a store that revokes them when their holder's machine goes silent.
type fence struct {
	store  Store
	number int64
}

type fences struct {
	outer  *fences
	raised sync.Map // of *fence
}

type fencesKey struct{}

// Fenced returns a context whose transactions fail once a lock or a lease has been
// lost that was taken in this context, or in an enclosing one.
func Fenced(ctx context.Context) context.Context {
	outer, _ := ctx.Value(fencesKey{}).(*fences)
	return context.WithValue(ctx, fencesKey{}, &fences{outer: outer})
}

// RaiseFence records in a Fenced context that the store has granted a lock or a lease. Transactions check the number until lower is called.
func RaiseFence(ctx context.Context, store Store, number int64) (lower func()) {
	all, _ := ctx.Value(fencesKey{}).(*fences)
	if all == nil {
		return func() {}
	}
	f := &fence{store, number}
	all.raised.Store(f, nil)
	return func() { all.raised.Delete(f) }
}

// Fences returns the numbers of the locks and leases that a transaction of the store must find still held.
func Fences(ctx context.Context, store Store) []int64 {
	numbers := []int64{}
	for all, _ := ctx.Value(fencesKey{}).(*fences); all != nil; all = all.outer {
		for raised := range all.raised.Range {
			if f := raised.(*fence); f.store == store {
				numbers = append(numbers, f.number)
			}
		}
	}
	return numbers
}
