package view

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
)

func TestGroupsTouchedIsNeverTooFew(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		least, positions, touched := rng.Int64N(20), roaring.New(), int64(0)
		for start := int64(0); start < 200; {
			rows, before := max(least+rng.Int64N(3), 1), positions.GetCardinality()
			for position := start; position < min(start+rows, 200); position++ { // the last group may be short
				if rng.IntN(15) == 0 {
					positions.Add(uint32(position))
				}
			}
			if start += rows; positions.GetCardinality() > before {
				touched++
			}
		}
		if got := groupsTouched(positions, least); got < touched || got > 2*int64(positions.GetCardinality()) {
			t.Fatalf("%v touch %d groups of at least %d rows, and the bound is %d", positions, touched, least, got)
		}
	}
	if got := groupsTouched(roaring.BitmapOf(0, 1, 99, math.MaxUint32), 100); got != 4 {
		t.Errorf("two clusters of positions give a bound of %d", got)
	}
}
