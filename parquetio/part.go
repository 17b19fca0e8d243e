package parquetio

import "slices"

// Part is some neighbouring top-level columns of a row group that is to be written. A wide row group comes in several parts, so
// that only a few of its columns are in memory at once.
type Part struct {
	First  int   // the part's first leaf
	Weight int64 // the memory that Encode needs, in bytes
	// Encode returns a chunk for each of the part's leaves. It may be called on any goroutine, and parts run concurrently.
	Encode func() ([]*Chunk, error)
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
