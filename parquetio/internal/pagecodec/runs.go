package pagecodec

import (
	"encoding/binary"
	"math/bits"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/bitpack/unsafecast"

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
	isCut    bool
}

// NewRuns returns the position of the first value in src. Each value has width bits.
func NewRuns(src []byte, width int) Runs { return Runs{src: src, width: width} }

// IsCut reports whether the position has reached a last run that lacks its padding. Some writers leave that out, and Spark refuses it.
func (r *Runs) IsCut() bool { return r.isCut }

func (r *Runs) startRun() error {
	header, size := binary.Uvarint(r.src)
	if size <= 0 || header > 1<<40 || r.width > 32 {
		return errShort
	}
	r.src, r.left, r.isPacked, r.bit = r.src[size:], int(header>>1), header&1 == 1, 0
	if r.isPacked {
		size, r.isCut = min(r.left*r.width, len(r.src)), r.left*r.width > len(r.src)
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
		run, fits := rest[:min(r.left, len(rest))], r.repeated <= uint64(limit)
		switch end := r.bit + len(run)*r.width; {
		case !r.isPacked:
			fill(run, T(r.repeated))
		case end > 8*len(r.packed):
			return dst, errShort
		default:
			fits = unpack(run, r.packed, r.bit, r.width, limit)
			r.bit = end
		}
		if !fits {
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

// unpack reads values of up to 32 bits, and reports whether all are within limit.
func unpack[T uint8 | uint32](run []T, src []byte, firstBit, width int, limit T) bool {
	if wide, isWide := any(run).([]uint32); isWide && firstBit%8 == 0 && width > 0 && width < 32 && firstBit/8+(len(run)*width+7)/8+bitpack.PaddingInt32 <= len(src) {
		bitpack.Unpack(wide, src[firstBit/8:], uint(width))
		return uint32(limit) >= 1<<width-1 || areWithin(wide, uint32(limit))
	}
	var greatest uint64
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
	return greatest <= uint64(limit)
}

// areWithin reports whether no value exceeds limit. All must be below 2^31. It checks two values in a word, by adding what
// carries a larger value into its top bit.
func areWithin(values []uint32, limit uint32) bool {
	const bothHalves, topBit = 1<<32 + 1, 1 << 31
	var sums uint64
	room := uint64(topBit-1-limit) * bothHalves
	for words := unsafecast.Slice[uint64](values); len(words) >= 4; words = words[4:] {
		sums |= (words[0] + room) | (words[1] + room) | (words[2] + room) | (words[3] + room)
	}
	for _, value := range values[len(values)&^7:] {
		sums |= uint64(value) + room
	}
	return sums&(topBit*bothHalves) == 0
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

// IsCut is as for Runs.
func (l *Levels) IsCut() bool { return l.runs.isCut }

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
