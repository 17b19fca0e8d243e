package pagecodec

import (
	"encoding/binary"

	"lakefs-mount/internal/batch"
)

// Runs decodes n values of the RLE and bit-packing hybrid, which holds levels,
// dictionary indexes and some bools. A value above limit is an error.
func Runs[T uint8 | uint32](dst []T, src []byte, n, width int, limit T) ([]T, error) {
	if width > 32 {
		return dst, errMalformed
	}
	dst = batch.Resize(dst, n)
	for rest := dst; len(rest) > 0; {
		header, size := binary.Uvarint(src)
		if size <= 0 || header > 1<<40 {
			return dst, errShort
		}
		src = src[size:]
		count, isPacked := int(header>>1), header&1 == 1
		size = (width + 7) / 8
		if isPacked {
			size, count = count*width, count*8
		}
		run := rest[:min(count, len(rest))]

		var greatest uint64
		switch {
		case isPacked && len(run)*width <= 8*len(src): // the last run may lack its padding
			greatest = unpack(run, src, width)
		case !isPacked && size <= len(src):
			greatest = bitsAt(src, 0, 8*size)
			fill(run, T(greatest))
		default:
			return dst, errShort
		}
		if greatest > uint64(limit) {
			return dst, errMalformed
		}
		src, rest = src[min(size, len(src)):], rest[len(run):]
	}
	return dst, nil
}

func fill[T any](run []T, value T) {
	if len(run) > 0 {
		run[0] = value
	}
	for done := 1; done < len(run); done *= 2 {
		copy(run[done:], run[:done])
	}
}

// unpack reads values of up to 32 bits, and returns the greatest.
func unpack[T uint8 | uint32](run []T, src []byte, width int) (greatest uint64) {
	mask := uint64(1)<<width - 1
	for i := range run {
		var value uint64
		if bit := uint(i * width); bit/8+8 <= uint(len(src)) {
			value = binary.LittleEndian.Uint64(src[bit/8:]) >> (bit % 8) & mask
		} else {
			value = bitsAt(src, int(bit), width)
		}
		run[i], greatest = T(value), max(greatest, value)
	}
	return greatest
}

// bitsAt reads up to 64 bits, least significant first. Bits past the end are zero.
func bitsAt(src []byte, bit, width int) uint64 {
	var window [9]byte
	copy(window[:], src[bit/8:])
	value := binary.LittleEndian.Uint64(window[:])>>(bit%8) | uint64(window[8])<<(64-bit%8)
	return value & (uint64(1)<<width - 1)
}

// LegacyLevels decodes n levels of the deprecated BIT_PACKED encoding, which has
// the most significant bit first, and returns the bytes that follow them.
func LegacyLevels(dst, src []byte, n, width int, limit uint8) (levels, rest []byte, err error) {
	size := (n*width + 7) / 8
	if size > len(src) {
		return dst, nil, errShort
	}
	dst = batch.Resize(dst, n)
	for i := range dst {
		dst[i] = 0
		for bit := i * width; bit < (i+1)*width; bit++ {
			dst[i] = dst[i]<<1 | src[bit/8]>>(7-bit%8)&1
		}
		if dst[i] > limit {
			return dst, nil, errMalformed
		}
	}
	return dst, src[size:], nil
}
