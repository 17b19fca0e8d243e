package sqltext

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Script cuts text into statements as it arrives. The zero value is empty.
type Script struct {
	rest    Fragment // from the first token of the next statement
	scanned int      // the bytes of rest that are scanned, up to a token that more text may lengthen
	ended   bool
}

// Add appends text, which may end anywhere.
func (s *Script) Add(text string) { s.rest.Text += text }

// End says that no more text follows, so that the last statement needs no semicolon.
func (s *Script) End() { s.ended = true }

// IsMidStatement reports whether Next has left the start of a statement waiting for its end.
func (s *Script) IsMidStatement() bool {
	if s.rest.Text == "" {
		return false
	}
	kind, _ := scan(s.rest.Text)
	return kind != blank
}

// Next returns the next whole statement, or nil if there is none yet.
func (s *Script) Next() (*Fragment, error) {
	for s.scanned < len(s.rest.Text) {
		text := s.rest.Text[s.scanned:]
		kind, size := scan(text)
		switch mayGrow := !s.ended && !utf8.FullRuneInString(text[size:]); {
		case s.scanned+size > maxBytes+1:
			return nil, fmt.Errorf("line %d: %w", s.rest.Lines+1, errTooLong)
		case text[0] == ';' && s.scanned > 0:
			return s.cut(s.scanned), nil
		case text[0] == ';', kind == blank && s.scanned == 0 && !mayGrow:
			s.cut(size)
		case mayGrow:
			return nil, nil
		default:
			s.scanned += size
		}
	}
	if s.scanned == 0 {
		return nil, nil
	}
	return s.cut(s.scanned), nil
}

func (s *Script) cut(size int) *Fragment {
	head := s.rest
	head.Text, s.rest.Text, s.scanned = head.Text[:size], head.Text[size:], 0
	lastLine := strings.LastIndexByte(head.Text, '\n') + 1
	if lastLine > 0 {
		s.rest.Lines, s.rest.Columns = head.Lines+strings.Count(head.Text, "\n"), 0
	}
	s.rest.Columns += utf8.RuneCountInString(head.Text[lastLine:])
	return &head
}
