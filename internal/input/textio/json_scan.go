package textio

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
)

// jsonScanner reads the tokens of one JSON value in a text that is valid UTF-8. The first error is sticky: peek then
// returns 0 and more returns false, so loops end and callers check once.
//
// It accepts what jsontext accepts, several times faster, and leaves the wording of errors to jsontext. A caller that reads
// the members of an object must see to it that no key comes twice, and can use noteKey and checkKeys for that.
type jsonScanner struct {
	source   []byte
	at       int
	isFirst  bool // the last token opened an array or an object
	unquoted []byte
	keys     []uint64 // a stack, with the hashes of the keys that noteKey was given
	err      error
}

func (s *jsonScanner) reset(text []byte) { s.source, s.at, s.keys, s.err = text, 0, s.keys[:0], nil }

func (s *jsonScanner) fail(err error) {
	if err != nil && s.err == nil {
		s.err, s.at = err, len(s.source)
	}
}

// syntaxError returns the first error in the JSON value that text starts with.
func syntaxError(text []byte) error { return jsontext.NewDecoder(bytes.NewBuffer(text)).SkipValue() }

// failIfInvalid fails if the value that is being read has an error anywhere.
func (s *jsonScanner) failIfInvalid() {
	if s.err != nil {
		return
	}
	if err := syntaxError(s.source); err != nil {
		s.fail(scalar.NotJSON(err))
	}
}

func (s *jsonScanner) failSyntax() {
	s.failIfInvalid()
	s.fail(scalar.ErrNotJSON)
}

// peek returns the first byte of the next token.
func (s *jsonScanner) peek() byte {
	if s.at < len(s.source) && s.source[s.at] > ' ' {
		return s.source[s.at]
	}
	return s.peekPastSpace()
}

func (s *jsonScanner) peekPastSpace() byte {
	for ; s.at < len(s.source); s.at++ {
		if c := s.source[s.at]; c > ' ' {
			return c
		} else if c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			break
		}
	}
	s.failSyntax()
	return 0
}

// open consumes the bracket that peek has returned, and returns the one that closes it.
func (s *jsonScanner) open() (closing byte) {
	s.at, s.isFirst = s.at+1, true
	return s.source[s.at-1] + ']' - '['
}

// more reports whether the open array or object has another entry. If not, it consumes the closing bracket.
func (s *jsonScanner) more(closing byte) bool {
	c, isFirst := s.peek(), s.isFirst
	switch s.isFirst = false; {
	case isFirst && c != closing:
		return c != 0
	case c == ',' || c == closing:
		s.at++
		return c == ','
	}
	s.failSyntax()
	return false
}

// key returns the name of an object's next member, valid until the following call of key or text.
func (s *jsonScanner) key() []byte {
	if s.peek() == '"' {
		if name := s.string(); s.peek() == ':' {
			s.at++
			return name
		}
	}
	s.failSyntax()
	return nil
}

// text returns the next value, valid until the following call: a string's contents, or else its JSON.
func (s *jsonScanner) text() []byte {
	if s.peek() == '"' {
		return s.string()
	}
	return s.raw()
}

// raw returns the JSON of the next value.
func (s *jsonScanner) raw() []byte {
	s.peek()
	start := s.at
	if s.skip(0); s.err != nil {
		return nil
	}
	return s.source[start:s.at]
}

// skip consumes the next value, which is inside depth arrays and objects that skip has opened.
func (s *jsonScanner) skip(depth int) {
	const maxDepth = 10_000 // the limit of jsontext
	switch c := s.peek(); {
	case c == '"':
		s.string()
	case c == '-' || isDigit(c):
		s.number()
	case c == 'n':
		s.literal(jsonNull)
	case c == 't':
		s.literal("true")
	case c == 'f':
		s.literal("false")
	case c == '[' && depth < maxDepth:
		for s.open(); s.more(']'); {
			s.skip(depth + 1)
		}
	case c == '{' && depth < maxDepth:
		first := len(s.keys)
		for s.open(); s.more('}'); {
			s.noteKey(s.key())
			s.skip(depth + 1)
		}
		s.checkKeys(first)
	default:
		s.failSyntax()
	}
}

var keySeed = maphash.MakeSeed()

func (s *jsonScanner) noteKey(key []byte) { s.keys = append(s.keys, maphash.Bytes(keySeed, key)) }

// checkKeys ends an object whose keys were noted from the given position in keys. It fails if one of them came twice.
func (s *jsonScanner) checkKeys(first int) {
	keys := s.keys[first:]
	if slices.Sort(keys); len(slices.Compact(keys)) < len(keys) {
		s.failIfInvalid()
	}
	s.keys = s.keys[:first]
}

func (s *jsonScanner) literal(word string) {
	if end := s.at + len(word); end <= len(s.source) && string(s.source[s.at:end]) == word {
		s.at = end
	} else {
		s.failSyntax()
	}
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// skipDigits returns the end of the digits at an offset, and whether there are any.
func skipDigits(text []byte, at int) (end int, ok bool) {
	for end = at; end < len(text) && isDigit(text[end]); {
		end++
	}
	return end, end > at
}

func (s *jsonScanner) number() {
	text, start := s.source, s.at
	if text[start] == '-' {
		start++
	}
	at, ok := skipDigits(text, start)
	ok = ok && (text[start] != '0' || at == start+1)
	if ok && at < len(text) && text[at] == '.' {
		at, ok = skipDigits(text, at+1)
	}
	if ok && at < len(text) && text[at]|0x20 == 'e' {
		if at++; at < len(text) && (text[at] == '+' || text[at] == '-') {
			at++
		}
		at, ok = skipDigits(text, at)
	}
	if s.at = at; !ok {
		s.failSyntax()
	}
}

// string returns the contents of the string whose quote peek has returned.
func (s *jsonScanner) string() []byte {
	text, start := s.source, s.at
	end := endOfVerbatim(text, start+1)
	if end < len(text) && text[end] == '"' {
		s.at = end + 1
		return text[start+1 : end]
	}
	var err error
	s.at = min(endOfString(text, start)+1, len(text))
	if s.unquoted, err = jsontext.AppendUnquote(s.unquoted[:0], text[start:s.at]); err != nil {
		s.failSyntax()
	}
	return s.unquoted
}

// finish returns the error of the value that was read. Text after the value is an error too.
func (s *jsonScanner) finish() error {
	if len(bytes.TrimSpace(s.source[s.at:])) > 0 {
		s.fail(fmt.Errorf("%w: text follows the end of the value", scalar.ErrNotJSON))
	}
	return s.err
}

func (s *jsonScanner) eachObject(b *block, read func() error) error {
	b.text = quoteNonFinite(b.text)
	for at := 0; ; at += s.at {
		for at < len(b.text) && b.text[at] != '{' { // the cutter has validated the text between objects
			at++
		}
		if at == len(b.text) {
			return nil
		}
		s.reset(b.text[at:])
		if err := read(); errors.Is(err, scalar.ErrNotJSON) {
			return fmt.Errorf("line %d: %w; correct it", b.lineAt(at), err)
		} else if err != nil {
			return err
		}
	}
}

func syntaxOf(token byte) spelling.Syntax {
	if token == '"' {
		return spelling.JSONString
	}
	return spelling.Typed
}
