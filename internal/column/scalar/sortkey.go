package scalar

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// A sort key is a sequence of fields, each of which encodes one value as bytes that compare as the values do. No field is a
// prefix of another, so keys compare field by field, and two keys are equal only if all their values are. Null sorts first
// and NaN last. A number's field does not depend on the width of its type. The key index stores these bytes, so they are
// part of the stored format.

// The first byte of a key field.
const (
	// KeyAbsent is the one-byte field of a value that is yet to be filled in. It is never stored.
	KeyAbsent = 0x00
	// KeyNull is the one-byte field of a null.
	KeyNull = 0x01

	tagText     = 0x02
	tagNegative = 0x3f // minus the number of bytes that follow
	tagPositive = 0x40 // plus the number of bytes that follow
)

// KeyEncoder appends the key field of a value.
type KeyEncoder func(dst, value []byte) []byte

// NewKeyEncoder returns the KeyEncoder of a scalar type.
func NewKeyEncoder(t *schema.Type) KeyEncoder {
	switch size, signed := t.Kind.IntegerBits(); {
	case IsBytes(t.Kind) || t.Kind == schema.UUID:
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

// AppendIntKey appends the key field of an integer.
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

// appendWideKey appends the key field of a big-endian number in two's complement.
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

// CutKey splits off the first field of a sort key.
func CutKey(fields []byte) (first, rest []byte) {
	size := KeySize(fields)
	return fields[:size], fields[size:]
}

// KeySize returns the length of the first field of a sort key, or 0 if the key ends inside that field.
func KeySize(fields []byte) int {
	size := 1
	switch tag := int(fields[0]); {
	case tag == tagText:
		if size = bytes.Index(fields, []byte{0, 0}) + 2; size == 1 {
			return 0
		}
	case tag >= tagPositive:
		size += tag - tagPositive
	case tag > tagText:
		size += tagNegative - tag
	}
	if size > len(fields) {
		return 0
	}
	return size
}

// AfterPrefix returns a short value that is above all values with a prefix, or nil if there is none. For text, it is UTF-8.
func AfterPrefix(prefix []byte, isText bool) []byte {
	for len(prefix) > 0 {
		last, size := rune(prefix[len(prefix)-1]), 1
		if isText {
			last, size = utf8.DecodeLastRune(prefix)
		}
		switch prefix = slices.Clip(prefix[:len(prefix)-size]); {
		case !isText && last < math.MaxUint8:
			return append(prefix, byte(last+1))
		case isText && last != utf8.RuneError && utf8.ValidRune(last+1):
			return utf8.AppendRune(prefix, last+1)
		}
	}
	return nil
}

// CutCountKey splits off the first field of a sort key, which must be a non-negative integer, and returns its value.
func CutCountKey(fields []byte) (n int64, rest []byte) {
	first, rest := CutKey(fields)
	for _, b := range first[1:] {
		n = n<<8 | int64(b)
	}
	return n, rest
}

// DecodeKey appends the value of a key field that is not null. t must be able to hold the value. Negative zero decodes as zero.
func DecodeKey(dst []byte, t *schema.Type, field []byte) []byte {
	if field[0] == tagText {
		return append(dst, KeyText(field)...)
	}
	var wide [16]byte
	for i := 0; i < len(wide) && field[0] <= tagNegative; i++ {
		wide[i] = 0xff
	}
	copy(wide[len(wide)+1-len(field):], field[1:])
	switch n, width := int64(binary.BigEndian.Uint64(wide[8:])), batch.Width(t); {
	case t.Kind == schema.Bool:
		return append(dst, byte(n))
	case t.Kind.IsFloat():
		return AppendFloat(dst, math.Copysign(math.Float64frombits(uint64(max(n, -n))), float64(n)), width)
	case width > 8:
		return append(dst, wide[:]...)
	default:
		return batch.AppendInt(dst, n, width)
	}
}

// KeyText returns the value of a key field of text or bytes. The result may share memory with field.
func KeyText(field []byte) []byte {
	value := field[1 : len(field)-2]
	if bytes.IndexByte(value, 0) < 0 {
		return value
	}
	return bytes.ReplaceAll(value, []byte{0, 1}, []byte{0})
}
