package pagecodec

import (
	"encoding/binary"

	"github.com/golang/snappy"
)

// The kinds of element in a snappy block, which are the two low bits of an element's tag.
const (
	literal = iota
	copy1
	copy2
	copy4
)

// copyTags gives the assembly, for each tag, the copy's length in bits 0 to 7, the mask of the offset in the bytes after the tag
// in bits 16 to 31, and the rest of the offset from bit 32 on. It is zero for the other kinds, whose offset of 0 is then refused.
var copyTags = func() (tags [256]uint64) { //nolint:unused // the assembly uses it
	for tag := range uint64(len(tags)) {
		switch tag & 3 {
		case copy1:
			tags[tag] = 4 + tag>>2&7 | 0xff<<16 | tag>>5<<40
		case copy2:
			tags[tag] = 1 + tag>>2 | 0xffff<<16
		}
	}
	return tags
}()

// decodeCommonElements decodes from src[s], which must exist, to dst[d]. It returns the positions where it stopped: at a rare or
// invalid element, or near the end of either slice. It may write garbage to dst after the position that it returns.
//
//go:noescape
func decodeCommonElements(dst, src []byte, d, s int) (dEnd, sEnd int)

// DecodeSnappy fills dst from a snappy block that declares len(dst) bytes. It accepts exactly what package snappy accepts, and
// is up to three times as fast on pages of values, whose elements have only a few bytes each.
func DecodeSnappy(dst, src []byte) error {
	size, s := binary.Uvarint(src)
	if s <= 0 || size != uint64(len(dst)) {
		return snappy.ErrCorrupt
	}
	d := 0
	for s < len(src) {
		d, s = decodeCommonElements(dst, src, d, s)
		length, offset, header := parseElement(src[s:])
		isLiteral := src[s]&3 == literal
		switch s += header; {
		case s > len(src) || length > len(dst)-d:
			return snappy.ErrCorrupt
		case isLiteral && length <= len(src)-s:
			s += copy(dst[d:d+length], src[s:])
		case offset == 0 || offset > d:
			return snappy.ErrCorrupt
		default:
			for done := 0; done < length; { // a copy that overlaps its source repeats it
				done += copy(dst[d+done:d+length], dst[d-offset:d+done])
			}
		}
		d += length
	}
	if d != len(dst) {
		return snappy.ErrCorrupt
	}
	return nil
}

// parseElement reads an element's header, whose size may turn out to exceed src. A literal has the offset 0.
func parseElement(src []byte) (length, offset, header int) {
	const mostInTag = 60
	tag := int(src[0])
	number := func(size int) int { return int(bitsAt(src[1:], 0, 8*size)) }
	switch length = tag>>2 + 1; {
	case tag&3 == copy1:
		return 4 + tag>>2&7, tag>>5<<8 | number(1), 2
	case tag&3 == copy2:
		return length, number(2), 3
	case tag&3 == copy4:
		return length, number(4), 5
	case length > mostInTag:
		return number(length-mostInTag) + 1, 0, 1 + length - mostInTag
	}
	return length, 0, 1
}
