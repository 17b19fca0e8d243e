package foreign

import (
	"context"
	"slices"
	"sync"
)

// InstantIndex gives lasting numbers to the commits of a format that has none: a name's number is its position.
type InstantIndex interface {
	// Extend appends what more returns for the names so far, and returns them all. It may call more
	// several times, and keeps no other process waiting meanwhile.
	Extend(ctx context.Context, more func(known []string) []string) ([]string, error)
}

// MemoryInstantIndex lasts as long as its process. Its zero value is empty.
type MemoryInstantIndex struct {
	mutex sync.Mutex
	names []string
}

// Extend implements Ledger.
func (l *MemoryInstantIndex) Extend(_ context.Context, more func(known []string) []string) ([]string, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.names = append(l.names, more(slices.Clip(l.names))...)
	return slices.Clip(l.names), nil
}
