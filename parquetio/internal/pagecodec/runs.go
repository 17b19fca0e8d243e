package pagecodec

import (
	"encoding/binary"
	"math/bits"

	"github.com/parquet-go/bitpack"

	"lakefs-mount/internal/column/batch"
)

// Runs is a position in the RLE and bit-packing hybrid, which holds levels, dictionary indexes and some bools.
type Runs struct {
	src   []byte // what follows the current run
	width int

	left     int // values left in the current run
	isPacked bool
	packed   []byte // from the start of the run to the end of the page
	bit      int    // the position in packed
	repeated uint64
}

// NewRuns returns the position of the first value in src. Each value has width bits.
func NewRuns(src []byte, width int) Runs { return Runs{src: src, width: width} }

func (r *Runs) startRun() error {
	header, size := binary.Uvarint(r.src)
	if size <= 0 || header > 1<<40 || r.width > 32 {
		return errShort
	}
	r.src, r.left, r.isPacked, r.bit = r.src[size:], int(header>>1), header&1 == 1, 0
	if r.isPacked {
		size = min(r.left*r.width, len(r.src)) // the last run may lack its padding
		r.packed, r.left = r.src, 8*r.left
	} else {
		if size = (r.width + 7) / 8; size > len(r.src) {
			return errShort
		}
		r.repeated = bitsAt(r.src, 0, 8*size)
	}
	r.src = r.src[size:]
	return nil
}

// NextRuns decodes the next n values. A value above limit is an error.
func NextRuns[T uint8 | uint32](r *Runs, dst []T, n int, limit T) ([]T, error) {
	dst = batch.Resize(dst, n)
	for rest := dst; len(rest) > 0; {
		for r.left == 0 {
			if err := r.startRun(); err != nil {
				return dst, err
			}
		}
		run, greatest := rest[:min(r.left, len(rest))], r.repeated
		switch end := r.bit + len(run)*r.width; {
		case !r.isPacked:
			fill(run, T(greatest))
		case end > 8*len(r.packed):
			return dst, errShort
		default:
			greatest = unpack(run, r.packed, r.bit, r.width)
			r.bit = end
		}
		if greatest > uint64(limit) {
			return dst, errMalformed
		}
		r.left, rest = r.left-len(run), rest[len(run):]
	}
	return dst, nil
}

func fill[T any](run []T, value T) {
	run[0] = value
	for done := 1; done < len(run); done *= 2 {
		copy(run[done:], run[:done])
	}
}

// unpack reads values of up to 32 bits, and returns the greatest.
func unpack[T uint8 | uint32](run []T, src []byte, firstBit, width int) (greatest uint64) {
	if wide, isWide := any(run).([]uint32); isWide && firstBit%8 == 0 && width > 0 && firstBit/8+(len(run)*width+7)/8+bitpack.PaddingInt32 <= len(src) {
		bitpack.Unpack(wide, src[firstBit/8:], uint(width))
		return uint64(greatestOf(wide))
	}
	mask := uint64(1)<<width - 1
	for i := range run {
		var value uint64
		if bit := uint(firstBit + i*width); bit/8+8 <= uint(len(src)) {
			value = binary.LittleEndian.Uint64(src[bit/8:]) >> (bit % 8) & mask
		} else {
			value = bitsAt(src, int(bit), width)
		}
		run[i], greatest = T(value), max(greatest, value)
	}
	return greatest
}

func greatestOf(values []uint32) uint32 {
	var a, b, c, d uint32 // four independent maxima, which the processor computes in parallel
	for ; len(values) >= 4; values = values[4:] {
		a, b, c, d = max(a, values[0]), max(b, values[1]), max(c, values[2]), max(d, values[3])
	}
	for _, value := range values {
		a = max(a, value)
	}
	return max(a, b, c, d)
}

// bitsAt reads up to 64 bits, least significant first. Bits past the end are zero.
func bitsAt(src []byte, bit, width int) uint64 {
	var window [9]byte
	copy(window[:], src[bit/8:])
	value := binary.LittleEndian.Uint64(window[:])>>(bit%8) | uint64(window[8])<<(64-bit%8)
	return value & (uint64(1)<<width - 1)
}

// Levels is a position in a page's repetition or definition levels.
type Levels struct {
	// Legacy means the deprecated BIT_PACKED encoding, which has the most significant bit first.
	Legacy bool

	runs  Runs
	limit uint8
}

// Start begins a page whose levels go up to limit. With a limit of 0, the page stores no levels.
func (l *Levels) Start(src []byte, limit uint8, legacy bool) {
	*l = Levels{Legacy: legacy, runs: NewRuns(src, bits.Len8(limit)), limit: limit}
}

// Next decodes the next n levels.
func (l *Levels) Next(dst []uint8, n int) ([]uint8, error) {
	if l.limit > 0 && !l.Legacy {
		return NextRuns(&l.runs, dst, n, l.limit)
	}
	dst = batch.Resize(dst, n)
	clear(dst)
	r := &l.runs
	if r.bit+n*r.width > 8*len(r.src) {
		return dst, errShort
	}
	for i := 0; i < n && l.limit > 0; i++ {
		for end := r.bit + r.width; r.bit < end; r.bit++ {
			dst[i] = dst[i]<<1 | r.src[r.bit/8]>>(7-r.bit%8)&1
		}
		if dst[i] > l.limit {
			return dst, errMalformed
		}
	}
	return dst, nil
}
