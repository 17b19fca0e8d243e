// Package kv is the interface between the table metadata and the database that holds it: an ordered map of bytes with
// serializable transactions. One test suite, in package meta, covers all its implementations.
package kv

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// ErrInDoubt marks an Update that failed while it was being made durable, so that it may have taken effect.
var ErrInDoubt = errors.New("the metadata could not be saved")

// ErrReadOnly is the error of a write in a View.
var ErrReadOnly = errors.New("the transaction is read-only")

// Format is the number of the stored format, which docs/reference/format.md specifies.
const Format = 8

// Store runs transactions, from any number of goroutines and processes.
type Store interface {
	// View calls fn with a state that includes every Update that has returned. If fn takes a lease, fn may be called again.
	View(ctx context.Context, fn func(Tx) error) error
	// Update applies all of fn's writes durably, or none if fn fails. What fn saw is then durable too.
	Update(ctx context.Context, fn func(Tx) error) error
	// Revision is far cheaper than View. While the revision stays the same, so does the state that a later View sees.
	Revision(ctx context.Context) (uint64, error)
	// Lock takes exclusive locks, one after the other. Their names must be usable as file names. A lock does not block
	// transactions. The locks end with unlock, or with the holder's process. See also Fenced.
	Lock(ctx context.Context, names ...string) (unlock func(), err error)
	// SharedLock takes a lock in shared mode. A waiting Lock goes first, so a holder must not ask again.
	// For a user who may only read, it may exclude nobody.
	SharedLock(ctx context.Context, name string) (unlock func(), err error)
	// ForgetLock frees the resources of a lock name that will never be used again.
	ForgetLock(name string)
	// Scrub leaves no trace of deleted or replaced entries, and changes the revision. It needs room for
	// a copy of the live entries, blocks all transactions meanwhile, and refuses metadata that fails Verify.
	Scrub(ctx context.Context) error
	// Verify looks for damage in the structure that holds the entries. It does not check their values.
	Verify(ctx context.Context) error
	// SetReserve sets aside, or frees, the disk space that lets a small Update succeed on a full disk.
	SetReserve(kept bool)
	// Close frees files and connections.
	Close()
}

// Tx is one transaction. The bytes that it returns are valid until its next write or its
// end. The bytes that it is given must stay unchanged until its end.
type Tx interface {
	// Get returns nil for a missing key.
	Get(key []byte) ([]byte, error)
	// Scan visits the keys in [from, to) in order. A nil to is past all keys. visit must not write.
	Scan(from, to []byte, visit func(key, value []byte) error) error
	// Put stores a value that is not empty.
	Put(key, value []byte) error
	Delete(key []byte) error
	// Now reads the store's clock, which all its users share.
	Now() time.Time
	// Format returns the format of the entries. It is less than the constant Format until they have been migrated.
	Format() int
}

// LockEach implements Store.Lock with a function that takes one lock.
func LockEach(names []string, lock func(name string) (unlock func(), err error)) (unlockAll func(), err error) {
	var unlocks []func()
	unlockAll = func() {
		for _, unlock := range slices.Backward(unlocks) {
			unlock()
		}
	}
	for _, name := range names {
		unlock, err := lock(name)
		if err != nil {
			unlockAll()
			return nil, err
		}
		unlocks = append(unlocks, unlock)
	}
	return unlockAll, nil
}

type nestedKey struct{}

// MaybeNested returns a context for a brief View whose caller may be inside another View. Such a View must not wait
// for a writer, who would be waiting for the outer View.
func MaybeNested(ctx context.Context) context.Context {
	return context.WithValue(ctx, nestedKey{}, true)
}

// IsMaybeNested reports whether a context comes from MaybeNested.
func IsMaybeNested(ctx context.Context) bool { return ctx.Value(nestedKey{}) != nil }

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
