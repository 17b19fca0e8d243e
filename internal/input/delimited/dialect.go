// Package delimited splits CSV and similar text into cells, and sniffs a file's dialect and header. It also recognises
// records that are not data: titles above the header, a row of units below it, and footers such as total rows and notes.
//
// A record ends at LF, CR LF or CR. A value is never dropped from a record. A short record is padded, and a non-data record is
// left out, only after Header.Classify has seen the whole file. An ambiguous file is refused with the option that resolves it.
//
// Package encoding/csv would lose data: it cannot tell "" from an absent value, and it rewrites line ends inside quotes.
package delimited

import (
	"bytes"
	"strings"
)

// Quoting is a convention for wrapping a value that holds a delimiter.
type Quoting struct {
	quote     byte // 0 if values are never quoted
	backslash bool // a quote inside a value is escaped with a backslash, not doubled
}

var (
	standard    = Quoting{quote: '"'}
	backslashed = Quoting{quote: '"', backslash: true}
	single      = Quoting{quote: '\''}
	unquoted    = Quoting{}
	escaped     = Quoting{backslash: true} // as PostgreSQL and MySQL write tab-separated text
)

// Dialect is the syntax of a delimited file.
type Dialect struct {
	Delimiter byte
	Quoting
	padded bool // each delimiter is followed by spaces that are not part of the value
	// QuotesAll means that the sniffed sample quotes every value, even where no quotes are needed.
	QuotesAll bool
	isSheet   bool // the text is from package xlsx
}

// Cut returns the offset at which the last whole record in text ends, or 0. text must start at a record.
func (d *Dialect) Cut(text []byte) int {
	const likelyBytes = 8 << 10
	if end := d.cutAfter(text, len(text)-likelyBytes); end > 0 {
		return end
	}
	return d.cutAfter(text, 0)
}

// cutAfter tracks quotes from the start of text, but looks for line ends only in text[from:].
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

// endOfLastLine returns the offset after the last line end in text[from:to], or 0. A final CR does not count, as its LF may follow.
func endOfLastLine(text []byte, from, to int) int {
	for i := to - 1; i >= from; i-- {
		if text[i] == '\n' || text[i] == '\r' && i < len(text)-1 {
			return i + 1
		}
	}
	return 0
}

// nextOpening returns the offset of the next quote that starts a cell, or len(text).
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

// closing returns the offset of the quote that closes the value at the start of text[at:], or -1.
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

// CountLines counts the line ends in text: LF, CR LF or CR.
func CountLines(text []byte) int64 {
	lines := bytes.Count(text, []byte("\n"))
	if returns := bytes.Count(text, []byte("\r")); returns > 0 {
		lines += returns - bytes.Count(text, []byte("\r\n"))
	}
	return int64(lines)
}
