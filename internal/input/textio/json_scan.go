package textio

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
)

// jsonScanner reads the tokens of one JSON value. The first error is sticky: peek then returns 0 and more
// returns false, so loops end and callers check once.
type jsonScanner struct {
	decoder  jsontext.Decoder
	source   bytes.Buffer
	unquoted []byte
	err      error
}

func (s *jsonScanner) reset(text []byte) {
	s.source, s.err = *bytes.NewBuffer(text), nil
	s.decoder.Reset(&s.source)
}

func (s *jsonScanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *jsonScanner) check(err error) {
	if err != nil {
		s.fail(scalar.NotJSON(err))
	}
}

// peek returns the first byte of the next token, or '0' for a number.
func (s *jsonScanner) peek() jsontext.Kind {
	if s.err != nil {
		return 0
	}
	kind := s.decoder.PeekKind()
	if kind == 0 {
		s.skipToken() // sets the error
	}
	return kind
}

func (s *jsonScanner) skipToken() {
	_, err := s.decoder.ReadToken()
	s.check(err)
}

// more reports whether the open array or object has another entry. If not, it consumes the closing bracket.
func (s *jsonScanner) more() bool {
	kind := s.peek()
	if kind == ']' || kind == '}' {
		s.skipToken()
		return false
	}
	return kind != 0
}

// text returns the next value, valid until the following call: a string's contents, or else its JSON.
func (s *jsonScanner) text() []byte {
	value, err := s.decoder.ReadValue()
	if s.check(err); err != nil || value[0] != '"' {
		return value
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	s.unquoted, err = jsontext.AppendUnquote(s.unquoted[:0], value)
	s.check(err)
	return s.unquoted
}

// finish returns the error of the value that was read. Text after the value is an error too.
func (s *jsonScanner) finish() error {
	if s.err == nil && len(bytes.TrimSpace(s.decoder.UnreadBuffer()))+s.source.Len() > 0 {
		s.fail(fmt.Errorf("%w: text follows the end of the value", scalar.ErrNotJSON))
	}
	return s.err
}

func (s *jsonScanner) eachObject(b *block, read func() error) error {
	b.text = quoteNonFinite(b.text)
	for at := 0; ; at += int(s.decoder.InputOffset()) {
		between := bytes.IndexByte(b.text[at:], '{') // the cutter has validated the text between objects
		if between < 0 {
			return nil
		}
		at += between
		s.reset(b.text[at:])
		if err := read(); errors.Is(err, scalar.ErrNotJSON) {
			return fmt.Errorf("line %d: %w; correct it", b.lineAt(at), err)
		} else if err != nil {
			return err
		}
	}
}

func syntaxOf(token jsontext.Kind) spelling.Syntax {
	if token == '"' {
		return spelling.JSONString
	}
	return spelling.Typed
}
