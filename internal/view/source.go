package view

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/semaphore"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
)

// source is an open stored file. Its rows go by index: their number in the object as it is now.
type source struct {
	*parquetio.File
	blob    Blob
	store   storage.Store
	dropped *roaring.Bitmap
	starts  []uint32 // the index at which each row group starts, and the last one ends
}

// withSource opens a stored file for the length of a call.
func (s *Shape) withSource(ctx context.Context, f *File, use func(*source) error) error {
	object, err := f.Open(ctx, s.table.Store)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	src := &source{blob: f.Blob, store: s.table.Store, starts: []uint32{0}}
	if src.File, err = parquetio.OpenStored(object, f.Size, f.Checksum); err == nil {
		err = src.CheckLeaves(s.stored)
	}
	if err != nil {
		return f.Fault(err)
	}
	for group := range src.Groups() {
		src.starts = append(src.starts, src.starts[group]+uint32(src.Group(group).Rows()))
	}
	if src.dropped, err = f.Dropped.Read(ctx, src.store); err == nil {
		err = use(src)
	}
	if errors.Is(err, parquetio.ErrInvalid) {
		return f.Fault(err)
	}
	return err
}

// toIndexes turns ascending positions, none of them dropped, into indexes.
func (s *source) toIndexes(positions []uint32) {
	dropped, before := s.dropped.Iterator(), uint32(0)
	for i, position := range positions {
		for ; dropped.HasNext() && dropped.PeekNext() < position; before++ {
			dropped.Next()
		}
		positions[i] -= before
	}
}

func (s *source) indexesOf(positions *roaring.Bitmap) *roaring.Bitmap {
	if s.dropped.IsEmpty() {
		return positions
	}
	list := positions.ToArray()
	s.toIndexes(list)
	return roaring.BitmapOf(list...)
}

// without returns the indexes of all rows but those at some positions.
func (s *source) without(positions *roaring.Bitmap) *roaring.Bitmap {
	return roaring.Flip(s.indexesOf(positions), 0, uint64(s.starts[s.Groups()]))
}

// selected returns the indexes of a selection's rows.
func (s *source) selected(ctx context.Context, rows *Selection) (indexes *roaring.Bitmap, err error) {
	stored, toIndexes := rows.Only, s.indexesOf
	if stored == nil {
		stored, toIndexes = rows.File.Bitmap, s.without
	}
	positions, err := stored.Read(ctx, s.store)
	if err != nil {
		return nil, err
	}
	if indexes = toIndexes(positions); int64(indexes.GetCardinality()) != rows.Rows {
		return nil, s.blob.Fault(fmt.Errorf("its bitmaps give %d rows instead of %d", indexes.GetCardinality(), rows.Rows))
	}
	return indexes, nil
}

// share is what is kept of one row group.
type share struct {
	*parquetio.Group
	number int
	rows   int64
	keep   *roaring.Bitmap // indexes; nil for the whole group
	start  uint32
}

// shares yields the row groups that have some of the indexes.
func (s *source) shares(indexes *roaring.Bitmap) iter.Seq[*share] {
	return func(yield func(*share) bool) {
		for group := range s.Groups() {
			if kept := s.share(indexes, group); kept.rows > 0 && !yield(kept) {
				return
			}
		}
	}
}

func (s *source) share(indexes *roaring.Bitmap, group int) *share {
	start, end := uint64(s.starts[group]), uint64(s.starts[group+1])
	kept := &share{Group: s.Group(group), number: group, rows: int64(indexes.CardinalityInRange(start, end)), start: uint32(start)}
	if kept.rows > 0 && kept.rows < kept.Rows() {
		kept.keep = roaring.New()
		kept.keep.AddRange(start, end)
		kept.keep.And(indexes)
	}
	return kept
}

// spans returns the kept rows of a group that is not whole, counted from its start.
func (s *share) spans() (spans []batch.Span) {
	for start, end := range s.keep.Ranges() {
		spans = append(spans, batch.Span{Start: start - s.start, End: uint32(end) - s.start})
	}
	return spans
}

// chunks returns the kept rows, encoded.
func (s *share) chunks() ([]*parquetio.Chunk, error) {
	if s.keep == nil {
		return s.Chunks()
	}
	return s.Select(s.spans())
}

const budgetBytes = 192 << 20

// budget bounds the memory of all the row groups that a process merges or fetches from at once.
var budget = semaphore.NewWeighted(budgetBytes)

// withinBudget calls work once there is memory for a row group of a table.
func (s *Shape) withinBudget(ctx context.Context, g *parquetio.Group, work func() error) error {
	var all, largest int64
	for leaf := range s.stored.Leaves {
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
