package textio

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"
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

// firstToEscape is like firstBelow, for the first byte that a JSON string cannot hold as it is: a quote, a backslash or a control character.
func firstToEscape(word uint64) uint64 {
	return firstBelow(word^0x02*eachByte, ' '+1) | firstEqual(word, '\\') // the flipped bit swaps the quote and the space
}

// allOther sets the high bits of exactly those bytes of a word that differ from c. The other bits mean nothing.
func allOther(word uint64, c byte) uint64 {
	word ^= uint64(c) * eachByte
	return (word&^highBits + 0x7f*eachByte) | word
}

// endOfVerbatim returns the offset of the first byte from at that needs an escape, or else the length of text.
func endOfVerbatim(text []byte, at int) int {
	for ; at+wordBytes <= len(text); at += wordBytes {
		if found := firstToEscape(binary.LittleEndian.Uint64(text[at:at+wordBytes])) & highBits; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && text[at] >= ' ' && text[at] != '"' && text[at] != '\\' {
		at++
	}
	return at
}

// isVerbatimASCII reports whether a text is ASCII that a JSON string holds as it is.
func isVerbatimASCII(text []byte) bool {
	if len(text) < wordBytes {
		return !slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' })
	}
	last := binary.LittleEndian.Uint64(text[len(text)-wordBytes:])
	found := last | firstToEscape(last)
	for ; len(text) > wordBytes; text = text[wordBytes:] {
		word := binary.LittleEndian.Uint64(text)
		found |= word | firstToEscape(word)
	}
	return found&highBits == 0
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

// endsLine reports whether text starts with a line end, or with a comma and a line end.
func endsLine(text []byte) bool {
	if len(text) > 0 && text[0] == ',' {
		text = text[1:]
	}
	return len(text) > 0 && (text[0] == '\n' || text[0] == '\r')
}

// objectLength returns the length of the object at the start of text, or 0 if the object does not end. For an object that
// is not valid, it may return any length.
func objectLength(text []byte) int {
	// No valid string has a line end, so a brace before one closes an object. That finds the end of most flat objects.
	if end := bytes.IndexByte(text, '}') + 1; end > 0 && endsLine(text[end:]) && bytes.IndexByte(text[1:end], '{') < 0 {
		return end
	}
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
