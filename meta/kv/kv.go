// Package kv is the seam between the table metadata and the database that holds
// it: an ordered map of bytes with serializable transactions.
package kv

import (
	"context"
	"errors"
	"time"
)

// ErrInDoubt marks an Update that failed while it was being made durable, so that it may have taken effect.
var ErrInDoubt = errors.New("the metadata could not be saved")

// Format is the number of the stored format, which docs/reference/format.md specifies.
const Format = 8

// Store runs transactions, from any number of goroutines and processes.
type Store interface {
	// View calls fn with the state after every Update that has returned. If fn takes a lease, it may be called again.
	View(ctx context.Context, fn func(Tx) error) error
	// Update applies all of fn's writes durably, or none if fn fails. What fn saw is then durable too.
	Update(ctx context.Context, fn func(Tx) error) error
	// Revision is far cheaper than View. While it stays the same, so does what a View begun after it sees.
	Revision(ctx context.Context) (uint64, error)
	// Lock waits until nobody else has the turn of this name, which must suit a file. It
	// does not hold up transactions, and it ends with end or with its holder's process. See also Fenced.
	Lock(ctx context.Context, name string) (end func(), err error)
	// SharedLock is like Turn, but its holders exclude only those of Turn, which goes
	// first if it waits. Where the user may only read, it may exclude nobody.
	SharedLock(ctx context.Context, name string) (end func(), err error)
	// ForgetLock frees what is kept for a name that will never be used again.
	ForgetLock(name string)
	// Scrub leaves no trace of deleted or replaced entries, and changes the revision.
	Scrub(ctx context.Context) error
	// Verify looks for damage in what holds the entries, though not in their bytes.
	Verify(ctx context.Context) error
	// SetReserve sets aside, or frees, the disk space that lets a small Update succeed on a full disk.
	SetReserve(kept bool)
	// Close frees files and connections.
	Close()
}

// Tx is one transaction. The bytes that it hands out are valid until its next
// write or its end; those handed to it must stay unchanged until its end.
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
	// Format is less than the constant Format if the entries have yet to be migrated.
	Format() int
}
