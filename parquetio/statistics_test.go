package parquetio

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

func TestBoundsOfStringsThatShareTheirFirstBytes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var c batch.Column
		var values [][]byte
		for range 1 + rng.IntN(20) {
			value := bytes.Repeat([]byte{1}, rng.IntN(3)*4)
			for range rng.IntN(3) {
				value = append(value, []byte{0, 1, 0xff}[rng.IntN(3)])
			}
			c.AppendValue(value)
			values = append(values, value)
		}
		s := newStatistics(&schema.Type{Kind: schema.Binary})
		if s.add(&c); !bytes.Equal(s.lower, slices.MinFunc(values, bytes.Compare)) || !bytes.Equal(s.upper, slices.MaxFunc(values, bytes.Compare)) {
			t.Fatalf("%x have the bounds %x and %x", values, s.lower, s.upper)
		}
	}
}
