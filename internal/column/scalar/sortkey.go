// Package sortkey encodes scalar values as bytes that compare as the values do.
//
// No encoded value is the start of another, so a sequence of them compares field
// by field, and two sequences are equal only if all their values are. Null is
// least and NaN greatest. A number's bytes do not depend on its type's width.
// The record index stores these bytes, so they are part of the stored format.
package scalar

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// The first byte of a field.
const (
	// KeyAbsent is a whole field that stands for a value yet to be filled in. It is never stored.
	KeyAbsent = 0x00
	// KeyNull is a whole field.
	KeyNull = 0x01

	tagText     = 0x02
	tagNegative = 0x3f // less the number of bytes that follow
	tagPositive = 0x40 // plus that number
)

// KeyEncoder appends the field of a value that is laid out as package batch describes.
type KeyEncoder func(dst, value []byte) []byte

// NewKeyEncoder returns the Appender of a scalar type.
func NewKeyEncoder(t *schema.Type) KeyEncoder {
	switch size, signed := t.Kind.IntegerBits(); {
	case t.Kind == schema.String || t.Kind == schema.JSON || t.Kind == schema.Binary || t.Kind == schema.UUID:
		return appendTextKey
	case t.Kind == schema.Bool:
		return func(dst, value []byte) []byte { return AppendIntKey(dst, int64(value[0])) }
	case t.Kind.IsFloat():
		return appendFloatKey
	case size > 0 && !signed:
		return func(dst, value []byte) []byte { return appendUintKey(dst, batch.Uint(value)) }
	case batch.Width(t) > 8:
		return appendWideKey
	}
	return func(dst, value []byte) []byte { return AppendIntKey(dst, batch.Int(value)) }
}

// AppendIntKey appends the field of an integer.
func AppendIntKey(dst []byte, n int64) []byte {
	if n >= 0 {
		return appendUintKey(dst, uint64(n))
	}
	size := (bits.Len64(uint64(^n)) + 7) / 8
	return appendLowBytes(append(dst, tagNegative-byte(size)), uint64(n), size)
}

func appendUintKey(dst []byte, n uint64) []byte {
	size := (bits.Len64(n) + 7) / 8
	return appendLowBytes(append(dst, tagPositive+byte(size)), n, size)
}

func appendLowBytes(dst []byte, n uint64, size int) []byte {
	return binary.BigEndian.AppendUint64(dst, n<<(64-8*size))[:len(dst)+size]
}

// appendWideKey takes a big-endian number in two's complement.
func appendWideKey(dst, value []byte) []byte {
	sign := byte(int8(value[0]) >> 7)
	for len(value) > 0 && value[0] == sign {
		value = value[1:]
	}
	if sign == 0 {
		return append(append(dst, tagPositive+byte(len(value))), value...)
	}
	return append(append(dst, tagNegative-byte(len(value))), value...)
}

func appendFloatKey(dst, value []byte) []byte {
	f := Float(value)
	rank := int64(math.Float64bits(math.Abs(f)))
	switch {
	case math.IsNaN(f):
		rank = math.MaxInt64
	case f < 0:
		rank = -rank
	}
	return AppendIntKey(dst, rank)
}

// appendTextKey writes each zero byte as 0, 1, and ends with 0, 0.
func appendTextKey(dst, value []byte) []byte {
	dst = append(dst, tagText)
	for zero := bytes.IndexByte(value, 0); zero >= 0; zero = bytes.IndexByte(value, 0) {
		dst, value = append(append(dst, value[:zero]...), 0, 1), value[zero+1:]
	}
	return append(append(dst, value...), 0, 0)
}

// CutKey splits off the first field.
func CutKey(fields []byte) (first, rest []byte) {
	size := 1
	switch tag := int(fields[0]); {
	case tag == tagText:
		size = bytes.Index(fields, []byte{0, 0}) + 2
	case tag >= tagPositive:
		size += tag - tagPositive
	case tag > tagText:
		size += tagNegative - tag
	}
	return fields[:size], fields[size:]
}

// CutCountKey splits off the first field, which must be an integer from 0 up, and returns its value.
func CutCountKey(fields []byte) (n int64, rest []byte) {
	first, rest := CutKey(fields)
	for _, b := range first[1:] {
		n = n<<8 | int64(b)
	}
	return n, rest
}
