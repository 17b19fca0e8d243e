package batch

import "encoding/binary"

// AppendSized appends the length of value as a uvarint, and then value.
func AppendSized(dst, value []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// CutSized splits off a value that AppendSized wrote. It does no checks, so src must be trusted.
func CutSized(src []byte) (value, rest []byte) {
	size, src := CutNumber(src)
	return src[:size], src[size:]
}

// CutNumber splits off a uvarint. It does no checks, so src must be trusted.
func CutNumber(src []byte) (n int64, rest []byte) {
	for shift := 0; ; shift += 7 {
		b := src[0]
		if n, src = n|int64(b&0x7f)<<(shift&63), src[1:]; b < 0x80 {
			return n, src
		}
	}
}

// SharedPrefix returns the length of the common prefix of a and b.
func SharedPrefix(a, b []byte) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// Prefix returns the first eight bytes of value as a number, padded with zeros. Values whose prefixes differ compare as their prefixes do.
func Prefix(value []byte) uint64 {
	if cap(value) < 8 {
		var padded [8]byte
		copy(padded[:], value)
		return binary.BigEndian.Uint64(padded[:])
	}
	return binary.BigEndian.Uint64(value[:8]) &^ (^uint64(0) >> (8 * uint(len(value))))
}
