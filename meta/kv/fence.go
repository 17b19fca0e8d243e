package kv

import (
	"context"
	"sync"
)

// A fence is the number of a turn or of some leases in a store that takes them back from a machine that has gone silent.
type fence struct {
	store  Store
	number int64
}

type fences struct {
	outer  *fences
	raised sync.Map // of *fence
}

type fencesKey struct{}

// Fenced returns a context whose transactions fail once a turn or a lease has been lost that was taken in it, or in one around it.
func Fenced(ctx context.Context) context.Context {
	outer, _ := ctx.Value(fencesKey{}).(*fences)
	return context.WithValue(ctx, fencesKey{}, &fences{outer: outer})
}

// RaiseFence is for a store that has given something out. The number counts until lower is called.
func RaiseFence(ctx context.Context, store Store, number int64) (lower func()) {
	all, _ := ctx.Value(fencesKey{}).(*fences)
	if all == nil {
		return func() {}
	}
	f := &fence{store, number}
	all.raised.Store(f, nil)
	return func() { all.raised.Delete(f) }
}

// Fences returns the numbers that a transaction of a store must find still held.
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
