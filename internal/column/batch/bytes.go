package batch

import "encoding/binary"

// AppendSized appends some bytes after their length.
func AppendSized(dst, value []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// CutSized splits off what AppendSized wrote. It is for trusted bytes only.
func CutSized(src []byte) (value, rest []byte) {
	size, src := CutNumber(src)
	return src[:size], src[size:]
}

// CutNumber splits off what binary.AppendUvarint wrote. It is for trusted bytes only.
func CutNumber(src []byte) (n int64, rest []byte) {
	value, size := binary.Uvarint(src)
	return int64(value), src[size:]
}

// SharedPrefix returns how many bytes a and b start with in common.
func SharedPrefix(a, b []byte) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// Prefix returns the first eight bytes as a number, with zeros for those that are lacking. Where two prefixes differ, they order their values.
func Prefix(value []byte) uint64 {
	if cap(value) < 8 {
		var padded [8]byte
		copy(padded[:], value)
		return binary.BigEndian.Uint64(padded[:])
	}
	return binary.BigEndian.Uint64(value[:8]) &^ (^uint64(0) >> (8 * uint(len(value))))
}
