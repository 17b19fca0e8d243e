package view

import (
	"context"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/semaphore"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/parquetio"
)

// keptGroup is the rows of one stored row group that a reader keeps. The other rows go before any value is decoded or converted.
type keptGroup struct {
	*parquetio.RowGroup
	*mapping
	number int
	rows   int64
	keep   *roaring.Bitmap // row indexes; nil for the whole group
	start  uint32
}

// keptGroups yields the row groups that have any of the row indexes.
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

// spans returns the kept rows, counted from the group's start. It returns nil if all are kept.
func (g *keptGroup) spans() (spans []batch.Span) {
	if g.keep == nil {
		return nil
	}
	for start, end := range g.keep.Ranges() {
		spans = append(spans, batch.Span{Start: start - g.start, End: uint32(end) - g.start})
	}
	return spans
}

// isRewritten reports whether a projected leaf must be encoded again, and cannot use the stored chunk.
func (g *keptGroup) isRewritten(leaf int) bool {
	return !g.isAdded(leaf) && (g.keep != nil || !g.plan[leaf].Verbatim() || !g.CanLink(g.plan[leaf].Source))
}

// added encodes a leaf that the file lacks.
func (g *keptGroup) added(leaf int) (*parquetio.Chunk, error) {
	if value := g.plan[leaf].Constant; value != nil {
		return parquetio.EncodeConstant(&g.shown.Leaves[leaf], value, g.rows)
	}
	return parquetio.EncodeNulls(&g.shown.Leaves[leaf], g.rows)
}

// chunks encodes the kept rows, with a chunk for each projected leaf.
func (g *keptGroup) chunks() ([]*parquetio.Chunk, error) {
	made, err := g.Rewrite(g.chunkSpecs(func(int) bool { return true }), g.spans())
	chunks := make([]*parquetio.Chunk, len(g.plan))
	for leaf := 0; leaf < len(chunks) && err == nil; leaf++ {
		if g.isAdded(leaf) {
			chunks[leaf], err = g.added(leaf)
		} else {
			chunks[leaf], made = made[0], made[1:]
		}
	}
	return chunks, err
}

const budgetBytes = 192 << 20

// budget bounds the memory of all the row groups that a process merges or fetches from at once.
var budget = semaphore.NewWeighted(budgetBytes)

// withinBudget calls work once the budget has room for one of the file's row groups.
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

// groupReader reads the kept rows of a row group, and only the leaves that the projection needs.
type groupReader struct {
	*keptGroup
	scanner *parquetio.Scanner
	wanted  []batch.Span // the rows that are yet to come, counted from the group's start
	taken   []batch.Span // the rows of the last batch, counted likewise
}

func (g *keptGroup) newReader(scratchDir string) (_ *groupReader, err error) {
	keep := g.spans()
	r := &groupReader{keptGroup: g, wanted: slices.Clone(keep)}
	if keep == nil {
		r.wanted = []batch.Span{{End: uint32(g.rows)}}
	}
	r.scanner, err = g.NewScanner(scratchDir, g.storedLeaves(), keep)
	return r, err
}

// next returns the next batch without commit columns, or nil. The batch is valid until the next call.
// Only the kept rows are converted, as a deleted row need not fit the projection.
func (r *groupReader) next() (*batch.Batch, error) {
	if len(r.wanted) == 0 {
		return nil, nil
	}
	b, err := r.scanner.Next()
	if b == nil {
		return nil, err
	}
	r.take(uint32(b.Rows))
	return r.plan.Apply(b, 0)
}

// take moves some rows from wanted to taken.
func (r *groupReader) take(rows uint32) {
	for r.taken = r.taken[:0]; rows > 0; {
		next := &r.wanted[0]
		span := batch.Span{Start: next.Start, End: min(next.End, next.Start+rows)}
		r.taken, rows = append(r.taken, span), rows-(span.End-span.Start)
		if next.Start = span.End; next.Start == next.End {
			r.wanted = r.wanted[1:]
		}
	}
}
