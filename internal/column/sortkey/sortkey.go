// Package sortkey encodes scalar values as bytes that compare as the values do.
//
// No encoded value is the start of another, so a sequence of them compares field
// by field, and two sequences are equal only if all their values are. Null is
// least and NaN greatest. A number's bytes do not depend on its type's width.
// The record index stores these bytes, so they are part of the stored format.
package sortkey

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// The first byte of a field.
const (
	// Absent is a whole field that stands for a value yet to be filled in. It is never stored.
	Absent = 0x00
	// Null is a whole field.
	Null = 0x01

	text     = 0x02
	negative = 0x3f // less the number of bytes that follow
	positive = 0x40 // plus that number
)

// Appender appends the field of a value that is laid out as package batch describes.
type Appender func(dst, value []byte) []byte

// For returns the Appender of a scalar type.
func For(t *schema.Type) Appender {
	switch size, signed := t.Kind.IntegerBits(); {
	case t.Kind == schema.String || t.Kind == schema.JSON || t.Kind == schema.Binary || t.Kind == schema.UUID:
		return appendText
	case t.Kind == schema.Bool:
		return func(dst, value []byte) []byte { return AppendInt(dst, int64(value[0])) }
	case t.Kind.IsFloat():
		return appendFloat
	case size > 0 && !signed:
		return func(dst, value []byte) []byte { return appendUint(dst, batch.Uint(value)) }
	case batch.Width(t) > 8:
		return appendWide
	}
	return func(dst, value []byte) []byte { return AppendInt(dst, batch.Int(value)) }
}

// AppendInt appends the field of an integer.
func AppendInt(dst []byte, n int64) []byte {
	if n >= 0 {
		return appendUint(dst, uint64(n))
	}
	size := (bits.Len64(uint64(^n)) + 7) / 8
	return appendLow(append(dst, negative-byte(size)), uint64(n), size)
}

func appendUint(dst []byte, n uint64) []byte {
	size := (bits.Len64(n) + 7) / 8
	return appendLow(append(dst, positive+byte(size)), n, size)
}

func appendLow(dst []byte, n uint64, size int) []byte {
	return binary.BigEndian.AppendUint64(dst, n<<(64-8*size))[:len(dst)+size]
}

// appendWide takes a big-endian number in two's complement.
func appendWide(dst, value []byte) []byte {
	sign := byte(int8(value[0]) >> 7)
	for len(value) > 0 && value[0] == sign {
		value = value[1:]
	}
	if sign == 0 {
		return append(append(dst, positive+byte(len(value))), value...)
	}
	return append(append(dst, negative-byte(len(value))), value...)
}

func appendFloat(dst, value []byte) []byte {
	f := scalar.Float(value)
	rank := int64(math.Float64bits(math.Abs(f)))
	switch {
	case math.IsNaN(f):
		rank = math.MaxInt64
	case f < 0:
		rank = -rank
	}
	return AppendInt(dst, rank)
}

// appendText writes each zero byte as 0, 1, and ends with 0, 0.
func appendText(dst, value []byte) []byte {
	dst = append(dst, text)
	for zero := bytes.IndexByte(value, 0); zero >= 0; zero = bytes.IndexByte(value, 0) {
		dst, value = append(append(dst, value[:zero]...), 0, 1), value[zero+1:]
	}
	return append(append(dst, value...), 0, 0)
}

// Cut splits off the first field.
func Cut(fields []byte) (first, rest []byte) {
	size := 1
	switch tag := int(fields[0]); {
	case tag == text:
		size = bytes.Index(fields, []byte{0, 0}) + 2
	case tag >= positive:
		size += tag - positive
	case tag > text:
		size += negative - tag
	}
	return fields[:size], fields[size:]
}

// CutCount splits off the first field, which must be an integer from 0 up, and returns its value.
func CutCount(fields []byte) (n int64, rest []byte) {
	first, rest := Cut(fields)
	for _, b := range first[1:] {
		n = n<<8 | int64(b)
	}
	return n, rest
}
