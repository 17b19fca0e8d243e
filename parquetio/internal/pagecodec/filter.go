package pagecodec

import (
	"encoding/binary"
	"math"

	"github.com/parquet-go/bitpack"

	"lakefs-mount/internal/column/batch"
)

// RunFilter copies chosen values out of the RLE and bit-packing hybrid. The result is never longer than the source, apart from
// two bytes for every maxPackedValues: runs stay runs, and bit-packed values fill up their last group from the run after them.
// So its size has a bound before any value is seen. A RunFilter reuses its memory, and its zero value is ready.
type RunFilter struct {
	block   [blockValues]uint32
	pending []uint32 // bit-packed values that are not yet written
	out     []byte
	width   int
	isCut   bool // the last source lacked its padding
}

const blockValues, maxPackedValues = 1 << 10, 16 << 10

// Source is values of some width in the hybrid encoding, and the ascending ranges of them that are wanted.
type Source struct {
	Runs  []byte
	Width int
	Kept  []batch.Span
}

// Mark sets used[value] to 1 for each wanted value. A value beyond used is an error.
func (f *RunFilter) Mark(used []uint8, from Source) error {
	if len(used) == 0 {
		return errMalformed
	}
	return f.each(from, uint32(len(used)-1), func(values []uint32) {
		for _, value := range values {
			used[value] = 1
		}
	}, func(value uint32, _ int) { used[value] = 1 })
}

// Append appends the wanted values in the same encoding and width. Unless renumbered is empty, it replaces each value with
// renumbered[value], which must not be greater. Mark must have accepted the values for a table of that length.
func (f *RunFilter) Append(dst []byte, from Source, renumbered []uint32) ([]byte, error) {
	f.out, f.width, f.pending = dst, from.Width, f.pending[:0]
	err := f.each(from, math.MaxUint32, func(values []uint32) { f.addPacked(values, renumbered) }, func(value uint32, count int) {
		if len(renumbered) > 0 {
			value = renumbered[value]
		}
		f.addRun(value, count)
	})
	padding := -len(f.pending) & 7
	f.pending = append(f.pending, make([]uint32, padding)...)
	f.flush()
	// If the source lacks the padding of its last group, the result does too, as far as it must to stay as short.
	if excess := min(len(f.out)-len(dst)-len(from.Runs), padding*f.width/8); excess > 0 && f.isCut {
		f.out = f.out[:len(f.out)-excess]
	}
	dst, f.out = f.out, nil
	return dst, err
}

// EachBool visits the wanted values, each of which must be 0 or 1.
func (f *RunFilter) EachBool(from Source, visit func(bit byte)) error {
	return f.each(from, 1, func(values []uint32) {
		for _, value := range values {
			visit(byte(value))
		}
	}, func(value uint32, count int) {
		for range count {
			visit(byte(value))
		}
	})
}

// each visits the wanted values in order, which must not exceed limit. It unpacks no block that lacks a wanted value.
func (f *RunFilter) each(from Source, limit uint32, packed func([]uint32), repeated func(value uint32, count int)) error {
	r, kept := NewRuns(from.Runs, from.Width), from.Kept
	for start := 0; len(kept) > 0; {
		for r.left == 0 {
			if err := r.startRun(); err != nil {
				return err
			}
		}
		count, isValid := min(r.left, int(from.Kept[len(from.Kept)-1].End)-start), r.isPacked || r.repeated <= uint64(limit)
		if r.isPacked {
			if count = min(count, blockValues); r.bit+count*r.width > 8*len(r.packed) {
				return errShort
			} else if int(kept[0].Start) < start+count {
				isValid = unpack(f.block[:count], r.packed, r.bit, r.width, limit)
			}
			r.bit += count * r.width
		}
		if !isValid {
			return errMalformed
		}
		end, wanted := start+count, 0
		for len(kept) > 0 && int(kept[0].Start) < end {
			first, last := max(int(kept[0].Start), start)-start, min(int(kept[0].End), end)-start
			if wanted += last - first; r.isPacked {
				packed(f.block[first:last])
			}
			if int(kept[0].End) > end {
				break
			}
			kept = kept[1:]
		}
		if !r.isPacked && wanted > 0 {
			repeated(uint32(r.repeated), wanted)
		}
		start, r.left = end, r.left-count
	}
	f.isCut = r.IsCut()
	return nil
}

func (f *RunFilter) addPacked(values, renumbered []uint32) {
	first := len(f.pending)
	if len(renumbered) == 0 {
		f.pending = append(f.pending, values...)
	} else {
		f.pending = batch.Extend(f.pending, len(values))
		out := f.pending[first:][:len(values)]
		for i, value := range values {
			out[i] = renumbered[value]
		}
	}
	if len(f.pending) >= maxPackedValues {
		f.flush()
	}
}

func (f *RunFilter) addRun(value uint32, count int) {
	for ; len(f.pending)%8 != 0 && count > 0; count-- {
		f.pending = append(f.pending, value)
	}
	if count > 0 {
		f.flush()
		f.out = binary.AppendUvarint(f.out, uint64(count)<<1)
		f.out = binary.LittleEndian.AppendUint32(f.out, value)[:len(f.out)+(f.width+7)/8]
	}
}

// flush writes the pending values that make up whole groups of eight.
func (f *RunFilter) flush() {
	groups := len(f.pending) / 8
	if groups == 0 {
		return
	}
	f.out = binary.AppendUvarint(f.out, uint64(groups)<<1|1)
	start := len(f.out)
	if f.out = batch.Extend(f.out, groups*f.width); f.width > 0 {
		bitpack.Pack(f.out[start:], f.pending[:8*groups], uint(f.width))
	}
	f.pending = f.pending[:copy(f.pending, f.pending[8*groups:])]
}
