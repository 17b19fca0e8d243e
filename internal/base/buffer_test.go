package base

import (
	"math/rand/v2"
	"testing"
)

func TestABufferHasTheSizeAskedForAndLittleMore(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sizes := []int{0, 1, leastBytes, leastBytes + 1, mostBytes - 1, mostBytes, mostBytes + 1}
	for range 300 {
		sizes = append(sizes, random.IntN(1<<random.IntN(20)))
	}
	for _, n := range sizes {
		PutBuffer(make([]byte, n)) // of no class's size
		buffer := GetBuffer(n)
		if len(buffer) != n || cap(buffer) > n+n/2 {
			t.Fatalf("asked for %d bytes, and got %d of %d", n, len(buffer), cap(buffer))
		}
		PutBuffer(buffer)
	}
}
