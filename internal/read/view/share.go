package view

import (
	"context"
	"iter"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/semaphore"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/parquetio"
)

// keptGroup is what is kept of one row group.
type keptGroup struct {
	*parquetio.RowGroup
	*mapping
	number int
	rows   int64
	keep   *roaring.Bitmap // indexes; nil for the whole group
	start  uint32
}

// keptGroups yields the row groups that have some of the indexes.
func (s *storedFile) keptGroups(indexes *roaring.Bitmap) iter.Seq[*keptGroup] {
	return func(yield func(*keptGroup) bool) {
		for group := range s.NumRowGroups() {
			if kept := s.keptGroup(indexes, group); kept.rows > 0 && !yield(kept) {
				return
			}
		}
	}
}

func (s *storedFile) keptGroup(indexes *roaring.Bitmap, group int) *keptGroup {
	start, end := uint64(s.starts[group]), uint64(s.starts[group+1])
	kept := &keptGroup{RowGroup: s.RowGroup(group), mapping: &s.mapping, number: group, rows: int64(indexes.CardinalityInRange(start, end)), start: uint32(start)}
	if kept.rows > 0 && kept.rows < kept.Rows() {
		kept.keep = roaring.New()
		kept.keep.AddRange(start, end)
		kept.keep.And(indexes)
	}
	return kept
}

// spans returns the kept rows, counted from the group's start, or nil for all.
func (s *keptGroup) spans() (spans []batch.Span) {
	if s.keep == nil {
		return nil
	}
	for start, end := range s.keep.Ranges() {
		spans = append(spans, batch.Span{Start: start - s.start, End: uint32(end) - s.start})
	}
	return spans
}

// isRewritten reports whether a leaf of the shape has to be encoded again from a stored one.
func (s *keptGroup) isRewritten(leaf int) bool {
	return !s.isAdded(leaf) && (s.keep != nil || !s.plan[leaf].Verbatim() || !s.CanLink(s.plan[leaf].Source))
}

// added encodes a leaf that the file lacks.
func (s *keptGroup) added(leaf int) (*parquetio.Chunk, error) {
	if value := s.plan[leaf].Constant(); value != nil {
		return parquetio.EncodeConstant(&s.shown.Leaves[leaf], value, s.rows)
	}
	return parquetio.EncodeNulls(&s.shown.Leaves[leaf], s.rows)
}

// chunks returns the kept rows, encoded, with a chunk for each leaf of the shape.
func (s *keptGroup) chunks() ([]*parquetio.Chunk, error) {
	made, err := s.Rewrite(s.chunkSpecs(func(int) bool { return true }), s.spans())
	chunks := make([]*parquetio.Chunk, len(s.plan))
	for leaf := 0; leaf < len(chunks) && err == nil; leaf++ {
		if s.isAdded(leaf) {
			chunks[leaf], err = s.added(leaf)
		} else {
			chunks[leaf], made = made[0], made[1:]
		}
	}
	return chunks, err
}

const budgetBytes = 192 << 20

// budget bounds the memory of all the row groups that a process merges or fetches from at once.
var budget = semaphore.NewWeighted(budgetBytes)

// withinBudget calls work once there is memory for a row group of the file.
func (s *storedFile) withinBudget(ctx context.Context, g *parquetio.RowGroup, work func() error) error {
	var all, largest int64
	for leaf := range s.NumLeaves() {
		stored, decoded := g.Size(leaf)
		all, largest = all+stored, max(largest, decoded)
	}
	weight := min(3*all+2*largest, budgetBytes) // the group, the result as it grows, and a page in and out
	if err := budget.Acquire(ctx, weight); err != nil {
		return err
	}
	defer budget.Release(weight)
	return work()
}
