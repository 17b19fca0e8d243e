package scalar

import (
	"bytes"
	"encoding/binary"
	"math"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// DecodeKey appends the value of a field that is not null, given a type that holds it. A negative zero comes back as zero.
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

// KeyText returns the value of a field of text or bytes, with which it may share memory.
func KeyText(field []byte) []byte {
	value := field[1 : len(field)-2]
	if bytes.IndexByte(value, 0) < 0 {
		return value
	}
	return bytes.ReplaceAll(value, []byte{0, 1}, []byte{0})
}
