package view

import (
	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
)

// indexSet is a set of a stored file's row indexes. A file's live rows are kept as the rows that it has lost, which are usually few.
type indexSet struct {
	listed     *roaring.Bitmap
	isInverted bool // the set is all the rows that are not listed
}

func (s indexSet) has(index uint32) bool { return s.listed.Contains(index) != s.isInverted }

// count returns how many rows of a range are in the set.
func (s indexSet) count(start, end uint32) int64 {
	listed := int64(s.listed.CardinalityInRange(uint64(start), uint64(end)))
	if s.isInverted {
		return int64(end-start) - listed
	}
	return listed
}

// spans returns the set's rows in a range, counted from its start.
func (s indexSet) spans(start, end uint32) []batch.Span {
	within := roaring.New()
	within.AddRange(uint64(start), uint64(end))
	within = roaring.And(within, s.listed)
	spans, next := make([]batch.Span, 0, min(within.GetCardinality(), 4<<10)+1), uint32(0)
	for first, after := range within.Ranges() {
		listed := batch.Span{Start: first - start, End: uint32(after) - start}
		if !s.isInverted {
			spans = append(spans, listed)
		} else if next < listed.Start {
			spans = append(spans, batch.Span{Start: next, End: listed.Start})
		}
		next = listed.End
	}
	if s.isInverted && next < end-start {
		spans = append(spans, batch.Span{Start: next, End: end - start})
	}
	return spans
}

// list returns the set's indexes in order, for a file of some rows.
func (s indexSet) list(rows uint32) []uint32 {
	if s.isInverted {
		return roaring.Flip(s.listed, 0, uint64(rows)).ToArray()
	}
	return s.listed.ToArray()
}
