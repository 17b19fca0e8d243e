package manifest

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestASetAgainstAModel(t *testing.T) {
	const limit = 40
	rng := rand.New(rand.NewPCG(1, 1))
	random := func() Span {
		first := rng.Int64N(limit - 5)
		return Span{first, first + rng.Int64N(6) - 1}
	}
	for range 300 {
		var set SpanSet
		var model [limit]bool
		for range 8 {
			added, asked := random(), random()
			set.Add(added)
			for n := added.First; n <= added.Last; n++ {
				model[n] = true
			}
			var missing SpanSet
			for n := asked.First; n <= asked.Last; n++ {
				if !model[n] {
					missing.Add(SpanOf(n))
				}
			}
			size := asked.Last - asked.First + 1
			if !slices.Equal(set.Missing(asked), missing) || set.Overlaps(asked) != (missing.Count() < size) || size > 0 && set.Covers(asked) != (missing == nil) {
				t.Fatalf("%v misses %v of %v; want %v", set, set.Missing(asked), asked, missing)
			}
		}
	}
}
