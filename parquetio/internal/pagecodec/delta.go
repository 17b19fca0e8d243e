package pagecodec

import (
	"encoding/binary"
	"errors"
	"slices"

	"lakefs-mount/internal/column/batch"
)

// ErrExpands is the error for a page whose decoded values exceed the size limit.
var ErrExpands = errors.New("a page expands past the size limit")

// DeltaIntegers decodes a page of DELTA_BINARY_PACKED values.
func DeltaIntegers(out *batch.Column, src []byte, maxValues int) error {
	if out.Width != 4 && out.Width != 8 {
		return errMalformed
	}
	out.Data = slices.Grow(out.Data[:0], deltaCount(src, maxValues)*out.Width)
	_, err := deltas(src, maxValues, func(value int64) { out.Data = batch.AppendInt(out.Data, value, out.Width) })
	return err
}

// DeltaLengths decodes a page of DELTA_LENGTH_BYTE_ARRAY values. The result shares memory with src.
func DeltaLengths(out *batch.Column, src []byte, maxValues int) error {
	if out.Width != 0 {
		return errMalformed
	}
	var end uint64
	out.Spans = slices.Grow(out.Spans[:0], deltaCount(src, maxValues))
	data, err := deltas(src, maxValues, func(length int64) {
		start := end
		end += uint64(uint32(length))
		out.Spans = append(out.Spans, batch.Span{Start: uint32(start), End: uint32(end)})
	})
	if err == nil && end > uint64(len(data)) {
		return errShort
	}
	out.Data = data
	return err
}

// DeltaStrings decodes a page of DELTA_BYTE_ARRAY values, which share prefixes, into at most maxBytes.
func DeltaStrings(out *batch.Column, src []byte, maxValues, maxBytes int) error {
	prefixes := make([]uint32, 0, deltaCount(src, maxValues))
	src, err := deltas(src, maxValues, func(length int64) { prefixes = append(prefixes, uint32(length)) })
	if err != nil {
		return err
	}
	suffixes := batch.Column{Spans: out.Spans}
	if err := DeltaLengths(&suffixes, src, maxValues); err != nil {
		return err
	}
	if suffixes.Values() != len(prefixes) {
		return errMalformed
	}
	total, length := 0, 0
	for i, prefix := range prefixes {
		if int(prefix) > length {
			return errMalformed
		}
		if length = int(prefix) + len(suffixes.Value(i)); out.Width > 0 && length != out.Width {
			return errMalformed
		}
		if total += length; total > maxBytes {
			return ErrExpands
		}
	}
	// Each value's span overwrites the span of its suffix.
	out.Data, out.Spans = slices.Grow(out.Data[:0], total), suffixes.Spans[:0]
	var value []byte
	for i, prefix := range prefixes {
		value = append(value[:prefix], suffixes.Value(i)...)
		out.AppendValue(value)
	}
	return nil
}

// deltaCount returns how many integers deltas will yield if it succeeds.
func deltaCount(src []byte, maxValues int) int {
	r := varints{rest: src}
	_, _, total := r.unsigned(), r.unsigned(), r.unsigned()
	return int(min(total, uint64(maxValues)))
}

// deltas yields the integers at the start of src, and returns the bytes after them.
func deltas(src []byte, maxValues int, yield func(int64)) ([]byte, error) {
	r := varints{rest: src}
	blockSize, miniBlocks, total, value := r.unsigned(), r.unsigned(), r.unsigned(), r.signed()
	if r.failed || total > uint64(maxValues) || miniBlocks == 0 || blockSize > 1<<24 || blockSize < miniBlocks || blockSize/miniBlocks%8 != 0 {
		return nil, errMalformed
	}
	if total > 0 {
		yield(value)
	}
	perMiniBlock := int(blockSize / miniBlocks)
	for left := int(total) - 1; left > 0; {
		least := r.signed()
		if r.failed || uint64(len(r.rest)) < miniBlocks {
			return nil, errShort
		}
		widths := r.rest[:miniBlocks]
		r.rest = r.rest[miniBlocks:]
		for ; len(widths) > 0 && left > 0; widths = widths[1:] {
			width, count := int(widths[0]), min(perMiniBlock, left)
			if width > 64 || count*width > 8*len(r.rest) {
				return nil, errShort
			}
			for i := range count {
				value += least + int64(bitsAt(r.rest, i*width, width))
				yield(value)
			}
			r.rest, left = r.rest[min(perMiniBlock*width/8, len(r.rest)):], left-count
		}
	}
	return r.rest, nil
}

type varints struct {
	rest   []byte
	failed bool
}

func (r *varints) unsigned() uint64 {
	value, size := binary.Uvarint(r.rest)
	r.rest, r.failed = r.rest[max(size, 0):], r.failed || size <= 0
	return value
}

func (r *varints) signed() int64 {
	zigzag := r.unsigned()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}
