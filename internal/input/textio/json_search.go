package textio

import (
	"encoding/binary"
	"math/bits"
)

// The searches in this file read JSON in words of eight bytes, since most of its bytes need no attention.

const (
	wordBytes = 8
	eachByte  = 0x0101010101010101 // times a byte gives a word of that byte
	highBits  = 0x80 * eachByte
)

// firstBelow sets the high bit of the first byte of a word that is below a limit. Later high bits may be set by mistake, and
// the other bits mean nothing.
func firstBelow(word uint64, limit byte) uint64 { return (word - uint64(limit)*eachByte) &^ word }

// firstEqual is like firstBelow, for the first byte that equals c.
func firstEqual(word uint64, c byte) uint64 { return firstBelow(word^uint64(c)*eachByte, 1) }

// allOther sets the high bits of exactly those bytes of a word that differ from c. The other bits mean nothing.
func allOther(word uint64, c byte) uint64 {
	word ^= uint64(c) * eachByte
	return (word&^highBits + 0x7f*eachByte) | word
}

// endOfVerbatim returns the offset of the first byte from at that a JSON string cannot hold as it is: a quote, a
// backslash or a control character. If there is none, it returns the length of text.
func endOfVerbatim(text []byte, at int) int {
	for ; at+wordBytes <= len(text); at += wordBytes {
		word := binary.LittleEndian.Uint64(text[at : at+wordBytes])
		if found := (firstEqual(word, '"') | firstEqual(word, '\\') | firstBelow(word, ' ')) & highBits; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && text[at] >= ' ' && text[at] != '"' && text[at] != '\\' {
		at++
	}
	return at
}

// endOfString returns the offset of the quote that closes a string, given that of the opening quote, or an offset past the end of text.
func endOfString(text []byte, at int) int {
	for at = endOfVerbatim(text, at+1); at < len(text) && text[at] != '"'; at = endOfVerbatim(text, at+1) {
		if text[at] == '\\' {
			at++
		}
	}
	return at
}

// objectLength returns the length of the object at the start of text, or 0 if the object does not end.
func objectLength(text []byte) int {
	depth, inString := 1, false
	for at := 1; at < len(text); {
		var others uint64 // an even number of bytes is passed, so these have the parity of the quotes
		for ; at+wordBytes <= len(text); at += wordBytes {
			word := binary.LittleEndian.Uint64(text[at : at+wordBytes])
			if (firstEqual(word, '{')|firstEqual(word, '}')|firstEqual(word, '\\'))&highBits != 0 {
				break
			}
			others ^= allOther(word, '"')
		}
		inString = inString != (bits.OnesCount64(others&highBits)%2 == 1)
		for end := min(at+wordBytes, len(text)); at < end; at++ {
			switch c := text[at]; {
			case c == '"':
				inString = !inString
			case inString:
				if c == '\\' {
					at++
				}
			case c == '{':
				depth++
			case c == '}':
				if depth--; depth == 0 {
					return at + 1
				}
			}
		}
	}
	return 0
}
