package pagecodec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/s2"
)

// snappyBlocks returns pages of several kinds, from two encoders.
func snappyBlocks(values int) (blocks [][]byte) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, add := range []func([]byte, int) []byte{
		func(page []byte, i int) []byte { return binary.LittleEndian.AppendUint64(page, uint64(1<<20+i)) },
		func(page []byte, i int) []byte { return binary.LittleEndian.AppendUint64(page, uint64(1<<50+i/2*1e6)) },
		func(page []byte, _ int) []byte { return fmt.Appendf(page, "rider-%d", random.IntN(200_000)) },
		func(page []byte, _ int) []byte {
			return fmt.Appendf(page, "    %x%x", random.Uint64(), random.Uint64())
		},
		func(page []byte, _ int) []byte {
			pattern := fmt.Appendf(nil, "%070d", random.Uint64())
			return append(page, bytes.Repeat(pattern[random.IntN(70):], random.IntN(9))...)
		},
	} {
		var page []byte
		for i := range values {
			page = add(page, i)
		}
		blocks = append(blocks, snappy.Encode(nil, page), s2.EncodeSnappy(nil, page))
	}
	return blocks
}

// checkSnappy compares DecodeSnappy with package snappy, and checks that it writes only inside dst.
func checkSnappy(t *testing.T, block []byte) {
	const margin = 256
	size, err := snappy.DecodedLen(block)
	if err != nil || size > 1<<20 {
		size = 100
		if DecodeSnappy(make([]byte, size), block) == nil {
			t.Fatalf("%x was accepted", block)
		}
		return
	}
	want, wantErr := snappy.Decode(nil, block)
	memory := bytes.Repeat([]byte{0xa5}, size+2*margin)
	got := memory[margin:][:size]
	if err := DecodeSnappy(got, block); (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
		t.Fatalf("%x gives %x, %v; want %x, %v", block, got, err, want, wantErr)
	}
	if clear(got); bytes.Count(memory, []byte{0xa5}) != 2*margin {
		t.Fatalf("%x wrote outside its buffer", block)
	}
}

func TestSnappyAgreesWithTheReference(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, block := range snappyBlocks(10_000) {
		checkSnappy(t, block)
	}
	for _, block := range snappyBlocks(150) {
		for range 1000 {
			changed := bytes.Clone(block)
			changed[random.IntN(len(changed))] = byte(random.IntN(1 << random.IntN(9)))
			checkSnappy(t, changed)
			checkSnappy(t, block[:random.IntN(len(block))])
		}
	}
}

func FuzzSnappy(f *testing.F) {
	for _, block := range snappyBlocks(150) {
		f.Add(block)
	}
	f.Fuzz(checkSnappy)
}
