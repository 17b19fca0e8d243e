package keyless

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

// names is a set of rows, each named by the number of its birth in the high half and its own number in the low half.
type names = roaring64.Bitmap

// births numbers the births that a merge meets.
type births struct{ base.Numbering[manifest.Birth] }

func (b *births) nameOf(row view.TrackedRow) uint64 {
	return uint64(b.Of(row.Birth))<<32 | uint64(row.Number)
}

// filter returns those of some rows whose birth passes a test.
func (b *births) filter(rows *names, test func(manifest.Birth) bool) *names {
	kept := rows.Clone()
	for number, birth := range slices.Backward(b.Values) { // removing from the end moves nothing
		if !test(birth) {
			kept.RemoveRange(uint64(number)<<32, uint64(number+1)<<32)
		}
	}
	return kept
}

// nameBuilder collects runs of names. A bitmap takes many single values faster than many short ranges.
type nameBuilder struct {
	rows    names
	waiting []uint64
}

func (b *nameBuilder) add(first uint64, rows uint32) {
	const mostWaiting = 2048
	if rows >= mostWaiting {
		b.rows.AddRange(first, first+uint64(rows))
		return
	}
	for i := range uint64(rows) {
		b.waiting = append(b.waiting, first+i)
	}
	if len(b.waiting) >= mostWaiting {
		b.finish()
	}
}

// finish returns all the names so far.
func (b *nameBuilder) finish() *names {
	b.rows.AddMany(b.waiting)
	b.waiting = b.waiting[:0]
	return &b.rows
}
