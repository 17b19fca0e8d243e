package parquetio

import (
	"slices"

	"lakefs-mount/internal/column/batch"
)

// Part is some neighbouring top-level columns of a row group that is to be written. A wide row group comes in several parts, so
// that only a few of its columns are in memory at once.
type Part struct {
	First  int   // the part's first leaf
	Weight int64 // the memory that Encode needs, in bytes
	// Encode returns a chunk for each of the part's leaves. It may be called on any goroutine, and parts run concurrently.
	// watch may be nil. Otherwise it gives the Watcher for a leaf whose chunk is copied, and several goroutines may call it at once.
	Encode func(watch func(leaf int) Watcher) ([]*Chunk, error)
}

// Watcher sees the entries of a chunk while it is validated, so that nobody has to decompress the chunk again.
type Watcher interface {
	// See takes the next entries, as RowGroup.DictionaryPages gives them.
	See(slice, dictionary *batch.Column, indexes []uint32)
	// SawAll is called after the last entry, unless the copy has stopped before it.
	SawAll()
}

// LoadLeaves returns a reader of only some leaves of the group, which it has loaded as Load does. Readers of different top-level
// columns may be used concurrently, and CheckRowSizes of g covers what they all have read.
func (g *RowGroup) LoadLeaves(leaves []int) (_ *RowGroup, err error) {
	part := *g
	part.loaded, part.copied = make([][]byte, len(g.checkers)), make([]bool, len(g.checkers))
	for _, leaf := range leaves {
		if part.loaded[leaf], err = g.read(leaf); err != nil {
			return nil, err
		}
	}
	return &part, nil
}

// Clone returns a copy of the chunk that outlives Recycle.
func (c *Chunk) Clone() *Chunk { return &Chunk{c.Outline, slices.Clone(c.data)} }
