package delimited

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// Cell is one value of a record.
type Cell struct {
	Text   []byte
	Syntax spelling.Syntax
}

// maxCells leaves room for the unnamed columns at the right of a spreadsheet.
const maxCells = 1 << 14

// splitter splits a text of whole records into cells.
type splitter struct {
	Dialect
	text      []byte
	start, at int // the offsets of the current record's start and end
	cells     []Cell
	unescaped []byte

	marks      uint64 // a bit for each delimiter and line end in the window
	windowEnd  int
	lastWindow [2 * windowBytes]byte

	// hasSpaced and hasTight say whether some cell after the first has leading spaces, and whether some unquoted one has none.
	hasSpaced, hasTight bool
}

// ErrUnclosed is the error for a quoted value that runs to the end of the file.
var ErrUnclosed = errors.New("a quote is never closed; close it, double it if it is part of the value, or give --quote")

func (s *splitter) more() bool { return s.at < len(s.text) }

// next splits the next record into s.cells, which are valid until the following call.
func (s *splitter) next() error {
	text, at := s.text, s.at
	s.start, s.cells, s.unescaped, s.hasSpaced, s.hasTight = at, s.cells[:0], s.unescaped[:0], false, false
	bare := spelling.Unquoted
	if s.isSheet {
		bare = spelling.Typed
	}
	for ; ; at++ {
		if s.padded {
			at = s.skipPadding(at)
		}
		if at < len(text) && text[at] == s.quote && s.quote != 0 {
			var err error
			if at, err = s.addQuoted(at + 1); err != nil {
				return err
			}
		} else {
			end := s.endOfBare(at)
			cell := Cell{text[at:end], bare}
			if at = end; s.padded {
				cell.Text = bytes.TrimRight(cell.Text, " ")
			}
			if len(cell.Text) == 0 {
				cell.Syntax = spelling.Unquoted
			} else if s.Quoting == escaped && string(cell.Text) != `\N` && bytes.IndexByte(cell.Text, '\\') >= 0 {
				cell = Cell{s.withoutEscapes(cell.Text), spelling.Quoted}
			}
			s.cells = append(s.cells, cell)
		}
		if at == len(text) || text[at] != s.Delimiter {
			break
		}
		if len(s.cells) == maxCells {
			return fmt.Errorf("it has more than %d values, and the limit is %d columns; split the file", maxCells, schema.MaxColumns)
		}
	}
	s.skipLineEnd(at)
	return nil
}

func (s *splitter) skipLineEnd(at int) {
	if at+1 < len(s.text) && s.text[at] == '\r' && s.text[at+1] == '\n' {
		at++
	}
	s.at = min(at+1, len(s.text))
}

func (s *splitter) skipSpaces(at int) int {
	for at < len(s.text) && s.text[at] == ' ' && s.Delimiter != ' ' {
		at++
	}
	return at
}

func (s *splitter) skipPadding(at int) int {
	end := s.skipSpaces(at)
	if len(s.cells) > 0 && end < len(s.text) && !s.endsCell(s.text[end]) {
		s.hasSpaced, s.hasTight = s.hasSpaced || end > at, s.hasTight || end == at && s.text[end] != s.quote
	}
	return end
}

// endOfBare returns the end of an unquoted cell: the next delimiter or line end, or else the end of the text.
func (s *splitter) endOfBare(at int) int {
	for ; ; at = s.windowEnd {
		if at >= s.windowEnd {
			s.markWindow(at)
		}
		if ahead := s.marks >> (uint(at-s.windowEnd) % windowBytes); ahead != 0 {
			return at + bits.TrailingZeros64(ahead)
		}
	}
}

const windowBytes = 64

// markWindow computes s.marks for the window at start. It tests eight bytes at a time, with no branch that depends on the data.
func (s *splitter) markWindow(start int) {
	const ones, lows, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0002040810204081
	window := s.text[start:]
	if len(window) < windowBytes {
		window = append(append(s.lastWindow[:0], window...), lineEnds...)
	}
	var marks uint64
	delimiters, words := ones*uint64(s.Delimiter), (*[windowBytes]byte)(window)
	for i := 0; i < windowBytes; i += 8 {
		word := binary.LittleEndian.Uint64(words[i : i+8])
		low := word & lows
		// A byte's high bit ends up clear only if the byte is the delimiter, LF or CR.
		differs := ((low^delimiters)+lows)&((low^(ones*'\n'))+lows)&((low^(ones*'\r'))+lows) | word
		marks = marks>>8 | (^(differs|lows)*gather)&(0xff<<56)
	}
	s.marks, s.windowEnd = marks, start+windowBytes
}

var lineEnds = strings.Repeat("\n", windowBytes)

func (s *splitter) addQuoted(start int) (end int, err error) {
	closing, hasEscapes := s.closing(s.text, start)
	if closing < 0 {
		return 0, ErrUnclosed
	}
	if end = s.skipSpaces(closing + 1); end < len(s.text) && !s.endsCell(s.text[end]) {
		return 0, fmt.Errorf("%.20q follows a closing quote; double a quote that is part of a value, or give --quote or --delimiter",
			s.text[end:s.endOfBare(end)])
	}
	cell := Cell{s.text[start:closing], spelling.Quoted}
	if hasEscapes {
		cell.Text = s.withoutEscapes(cell.Text)
	}
	if s.isSheet {
		cell.Syntax = spelling.SheetText
	}
	s.cells = append(s.cells, cell)
	return end, nil
}

func (s *splitter) withoutEscapes(text []byte) []byte {
	before := len(s.unescaped)
	s.unescaped = s.unescape(s.unescaped, text)
	return s.unescaped[before:]
}

// isEmpty reports whether a cell holds only spaces, or a sheet's #N/A, which lookup formulas give below the last row.
func (c Cell) isEmpty() bool {
	return len(spelling.Trim(c.Text)) == 0 || c.Syntax == spelling.Typed && string(c.Text) == "#N/A"
}

// isBlank reports whether the record has no values. A quoted empty string is a value, unless the file quotes everything.
func (s *splitter) isBlank() bool {
	for _, c := range s.cells {
		if c.Syntax == spelling.Quoted && (!s.QuotesAll || len(c.Text) > 0) || !c.isEmpty() {
			return false
		}
	}
	return true
}

// skipLine resumes after the first line of a record that could not be split.
func (s *splitter) skipLine() {
	s.at = s.start
	for s.more() && s.text[s.at] != '\n' && s.text[s.at] != '\r' {
		s.at++
	}
	s.skipLineEnd(s.at)
	s.windowEnd = 0 // the window may be past the new position
}
