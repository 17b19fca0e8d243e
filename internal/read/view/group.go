package view

import (
	"context"
	"iter"
	"slices"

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
	of     indexSet // the kept rows of the whole file
	start  uint32
}

// keptGroups yields the row groups that have any of the row indexes.
func (s *storedFile) keptGroups(indexes indexSet) iter.Seq[*keptGroup] {
	return func(yield func(*keptGroup) bool) {
		for group := range s.NumRowGroups() {
			if kept := s.keptGroup(indexes, group); kept.rows > 0 && !yield(kept) {
				return
			}
		}
	}
}

func (s *storedFile) keptGroup(indexes indexSet, group int) *keptGroup {
	start, end := s.starts[group], s.starts[group+1]
	return &keptGroup{RowGroup: s.RowGroup(group), mapping: &s.mapping, number: group, rows: indexes.count(start, end), of: indexes, start: start}
}

func (g *keptGroup) isWhole() bool { return g.rows == g.Rows() }

// spans returns the kept rows, counted from the group's start. It returns nil if all are kept.
func (g *keptGroup) spans() []batch.Span {
	if g.isWhole() {
		return nil
	}
	return g.of.spans(g.start, g.start+uint32(g.Rows()))
}

// isRewritten reports whether a projected leaf must be encoded again, and cannot use the stored chunk.
func (g *keptGroup) isRewritten(leaf int) bool {
	return !g.isAdded(leaf) && (!g.isWhole() || !g.plan[leaf].Verbatim() || !g.CanLink(g.plan[leaf].Source))
}

// added encodes a leaf that the file lacks.
func (g *keptGroup) added(leaf int) (*parquetio.Chunk, error) {
	if value := g.plan[leaf].Constant; value != nil {
		return parquetio.EncodeConstant(&g.shown.Leaves[leaf], value, g.rows)
	}
	return parquetio.EncodeNulls(&g.shown.Leaves[leaf], g.rows)
}

// parts divides the projected leaves into ranges of whole columns, so that a wide row group need not be in memory at once.
func (g *keptGroup) parts() (parts []batch.Span) {
	const partBytes = 32 << 20
	var part batch.Span
	var bytes int64
	for _, column := range g.shown.Columns {
		for leaf := column.First; leaf < column.End; leaf++ {
			if !g.isAdded(leaf) {
				stored, _ := g.Size(g.plan[leaf].Source)
				bytes += stored
			}
		}
		if part.End = uint32(column.End); bytes >= partBytes || column.End == len(g.plan) {
			parts, part.Start, bytes = append(parts, part), part.End, 0
		}
	}
	return parts
}

// write adds the kept rows to a file as a row group, without the commit columns.
func (g *keptGroup) write(file *parquetio.Writer) error {
	if err := file.WriteRowGroup(g.rows, nil); err != nil {
		return err
	}
	for _, part := range g.parts() {
		chunks, err := g.chunks(part)
		if err == nil {
			err = file.WriteChunks(chunks)
			parquetio.Recycle(chunks)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// chunks encodes the kept rows of a part, with a chunk for each of its leaves.
func (g *keptGroup) chunks(part batch.Span) ([]*parquetio.Chunk, error) {
	made, err := g.Rewrite(g.chunkSpecs(func(leaf int) bool { return isIn(part, leaf) }), g.spans())
	chunks := make([]*parquetio.Chunk, part.End-part.Start)
	for i := 0; i < len(chunks) && err == nil; i++ {
		if leaf := int(part.Start) + i; g.isAdded(leaf) {
			chunks[i], err = g.added(leaf)
		} else {
			chunks[i], made = made[0], made[1:]
		}
	}
	return chunks, err
}

func isIn(part batch.Span, leaf int) bool { return int(part.Start) <= leaf && leaf < int(part.End) }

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
	return withinBudget(ctx, 3*all+2*largest, work) // the group, the result as it grows, and a page in and out
}

func withinBudget(ctx context.Context, bytes int64, work func() error) error {
	weight := min(bytes, budgetBytes)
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
