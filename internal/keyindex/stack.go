package keyindex

import (
	"context"
	"slices"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
)

// Stacks is the open indexes of several versions. They share the blocks of the runs that they have in common, so each key must
// go to all of them before a greater key goes to any.
type Stacks struct {
	Indexes []*Index // these end with the Stacks
	all     *Index
}

// OpenStacks opens some indexes, each given as its runs, newest first.
func OpenStacks(ctx context.Context, store storage.Store, stacks ...[]manifest.IndexRun) (s Stacks, err error) {
	var runs []manifest.IndexRun
	numbers := map[string]int{}
	for _, run := range slices.Concat(stacks...) {
		if _, isListed := numbers[run.Object]; !isListed {
			numbers[run.Object], runs = len(runs), append(runs, run)
		}
	}
	if s.all, err = Open(ctx, store, runs); err != nil {
		return s, err
	}
	for _, stack := range stacks {
		x := new(Index)
		for _, run := range stack {
			x.cursors = append(x.cursors, s.all.cursors[numbers[run.Object]])
		}
		s.Indexes = append(s.Indexes, x)
	}
	return s, nil
}

// Close releases the runs.
func (s Stacks) Close() error { return s.all.Close() }
