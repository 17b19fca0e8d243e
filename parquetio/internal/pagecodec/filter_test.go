package pagecodec

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"lakefs-mount/internal/column/batch"
)

func TestFilteredRunsLackPaddingOnlyIfTheirSourceDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, width := range []int{1, 10, 17} {
		for _, count := range []int{11, 2*maxPackedValues - 5, 2 * maxPackedValues} { // a long run is split, and gains a header
			groups := (count + 7) / 8
			padded := binary.AppendUvarint(nil, uint64(groups)<<1|1)
			for range groups * width {
				padded = append(padded, byte(rng.Uint32()))
			}
			want := slices.Delete(slowRuns(padded, width, count), 5, 6)
			for _, source := range [][]byte{padded, padded[:len(padded)-(8*groups-count)*width/8]} {
				got, err := new(RunFilter).Append(nil, Source{source, width, []batch.Span{{End: 5}, {Start: 6, End: uint32(count)}}}, nil)
				if err != nil || !slices.Equal(slowRuns(got, width, len(want)), want) || len(got) > len(source)+2*(count/maxPackedValues) {
					t.Fatalf("%d values of %d bits in %d bytes become other values, or %d bytes: %v", count, width, len(source), len(got), err)
				}
				if values := len(slowRuns(got, width, math.MaxInt)); len(source) == len(padded) && values%8 != 0 {
					t.Errorf("%d values of %d bits end inside a group, after %d", count, width, values)
				}
			}
		}
	}
}
