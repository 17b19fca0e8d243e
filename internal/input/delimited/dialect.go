// Package delimited splits CSV and its relatives into cells, and finds how a file is written and where its header is.
//
// Package encoding/csv would lose data: it cannot tell "" from an absent value, and it rewrites line ends inside
// quotes. Here a record ends at LF, CR LF or CR. No value is ever cut off one. One with too few
// values is padded, and one of totals, units or notes is left out, only after a review of the whole file.
package delimited

import (
	"bytes"
	"fmt"
	"strings"
)

// Quoting is how a value is wrapped so that it can hold a delimiter.
type Quoting struct {
	quote     byte // 0 if values are never quoted
	backslash bool // a backslash escapes the mark, which is not doubled
}

// The ways to quote.
var (
	standard    = Quoting{quote: '"'}
	backslashed = Quoting{quote: '"', backslash: true}
	single      = Quoting{quote: '\''}
	unquoted    = Quoting{}
	escaped     = Quoting{backslash: true} // as PostgreSQL and MySQL write tab-separated text
)

// ParseQuoting reads the name of a way to quote.
func ParseQuoting(name string) (*Quoting, error) {
	q, known := map[string]Quoting{
		"double": standard, `"`: standard, "single": single, `'`: single, "backslash": backslashed, `\"`: backslashed, "none": unquoted,
		"escaped": escaped,
	}[strings.ToLower(name)]
	if !known {
		return nil, fmt.Errorf("%q is not a way to quote; use double, single, backslash, escaped or none", name)
	}
	return &q, nil
}

// ParseDelimiter reads a delimiter or its name.
func ParseDelimiter(name string) (byte, error) {
	if d := map[string]byte{`\t`: '\t', "tab": '\t', "comma": ',', "semicolon": ';', "pipe": '|', "space": ' '}[strings.ToLower(name)]; d != 0 {
		return d, nil
	}
	if len(name) != 1 || name[0] >= 0x80 || strings.ContainsAny(name, "\x00\r\n\"'\\") {
		return 0, fmt.Errorf("%q cannot be a delimiter; use one ASCII character that is no quote or line end, or the word tab", name)
	}
	return name[0], nil
}

// Dialect is how a file is written.
type Dialect struct {
	Delimiter byte
	Quoting
	padded bool // spaces follow each delimiter, and are no part of a value
	// QuotesAll means that even values which need no quotes have them, as far as the start of the file shows.
	QuotesAll bool
	isSheet   bool // the text is from package xlsx
}

// Cut returns where the last whole record of a text ends, or 0. The text starts with a record.
func (d *Dialect) Cut(text []byte) int {
	const likelyBytes = 8 << 10
	if end := d.cutAfter(text, len(text)-likelyBytes); end > 0 {
		return end
	}
	return d.cutAfter(text, 0)
}

// cutAfter follows all the quotes, but looks for line ends only from some place on.
func (d *Dialect) cutAfter(text []byte, from int) (end int) {
	for at := 0; ; {
		opening := d.nextOpening(text, at)
		end = max(end, endOfLastLine(text, max(at, from), opening))
		if opening == len(text) {
			return end
		}
		closing, _ := d.closing(text, opening+1)
		if closing < 0 {
			return end
		}
		at = closing + 1
	}
}

// endOfLastLine looks in text[from:to]. A CR that ends the text may yet be followed by its LF.
func endOfLastLine(text []byte, from, to int) int {
	for i := to - 1; i >= from; i-- {
		if text[i] == '\n' || text[i] == '\r' && i < len(text)-1 {
			return i + 1
		}
	}
	return 0
}

// nextOpening returns the next quote that starts a cell, or the text's length.
func (d *Dialect) nextOpening(text []byte, at int) int {
	for ; d.quote != 0; at++ {
		found := bytes.IndexByte(text[at:], d.quote)
		if found < 0 {
			break
		}
		at += found
		before := at - 1
		for d.padded && before >= 0 && text[before] == ' ' {
			before--
		}
		if before < 0 || d.endsCell(text[before]) {
			return at
		}
	}
	return len(text)
}

func (d *Dialect) endsCell(c byte) bool { return c == d.Delimiter || c == '\n' || c == '\r' }

// closing returns the quote that ends a value which starts at some place, or -1.
func (d *Dialect) closing(text []byte, at int) (_ int, hasEscapes bool) {
	for ; at < len(text); at, hasEscapes = at+2, true {
		var found int
		if d.backslash {
			found = bytes.IndexAny(text[at:], `"\`)
		} else {
			found = bytes.IndexByte(text[at:], d.quote)
		}
		if found < 0 {
			break
		}
		if at += found; text[at] == d.quote && (d.backslash || at+1 == len(text) || text[at+1] != d.quote) {
			return at, hasEscapes
		}
	}
	return -1, false
}

const escapeLetters = "btnvfr0"

// unescape appends a value without its escapes.
func (d *Dialect) unescape(dst, value []byte) []byte {
	for i := 0; i < len(value); i++ {
		c := value[i]
		switch {
		case c == d.quote && d.quote != 0:
			i++
		case c != '\\' || !d.backslash || i+1 == len(value):
		case value[i+1] == d.quote || value[i+1] == '\\':
			c, i = value[i+1], i+1
		case d.isSheet || d.quote == 0:
			if letter := strings.IndexByte(escapeLetters, value[i+1]); letter >= 0 {
				c, i = "\b\t\n\v\f\r\x00"[letter], i+1
			}
		}
		dst = append(dst, c)
	}
	return dst
}

// CountLines returns how many lines end in a text.
func CountLines(text []byte) int64 {
	lines := bytes.Count(text, []byte("\n"))
	if returns := bytes.Count(text, []byte("\r")); returns > 0 {
		lines += returns - bytes.Count(text, []byte("\r\n"))
	}
	return int64(lines)
}
