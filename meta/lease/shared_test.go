package lease

import (
	"math/rand/v2"
	"slices"
	"testing"

	"lakefs-mount/internal/manifest"
)

func TestClaimsThatShareADescriptorEndApart(t *testing.T) {
	b, rng := Folder(t.TempDir()), rand.New(rand.NewPCG(1, 1))
	holders, held := make([]Holder, 6), make([]manifest.SpanSet, 6)
	for range 300 {
		if i, first := rng.IntN(len(holders)), rng.Int64N(30); rng.IntN(3) == 0 {
			holders[i].Release()
			held[i] = nil
		} else {
			span := manifest.Span{First: first, Last: first + rng.Int64N(4)}
			take(t, &holders[i], b, "t", span.First, span.Last)
			held[i].Add(span)
		}
		var all manifest.SpanSet
		all.Add(slices.Concat(held...)...)
		expectTaken(t, b, "t", all...)
	}
	for i := range holders {
		holders[i].Release()
	}
}
