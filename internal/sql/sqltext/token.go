// Package sqltext parses the outline of SQL statements, and builds queries around the user's expressions.
//
// It splits text into tokens as DuckDB does, so a word in a string, a comment or a quoted name is never taken for a keyword.
// Expressions and queries are not parsed, but kept as Spans for DuckDB. The brackets of a Span are balanced, so it cannot break out of
// the place where it is put. Every byte that a Text takes from a Span can be traced back, so errors can point at the user's words.
package sqltext

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	blank tokenKind = iota // space or a comment
	word
	quotedName
	literal
	number
	symbol // one byte
	unclosed
)

type token struct {
	kind       tokenKind
	isTable    bool // the token stands where a table is expected; set by markTables
	start, end int32
}

// scan returns the first token of a text that is not empty.
func scan(text string) (kind tokenKind, size int) {
	first, _ := utf8.DecodeRuneInString(text)
	switch {
	case isSpace(first):
		return blank, runOf(text, isSpace)
	case strings.HasPrefix(text, "--"):
		return blank, runOf(text, func(r rune) bool { return r != '\n' && r != '\r' })
	case strings.HasPrefix(text, "/*"):
		return scanComment(text)
	case first == '\'':
		return scanQuoted(text, literal, 0, "'")
	case strings.HasPrefix(text, "e'"), strings.HasPrefix(text, "E'"):
		return scanQuoted(text, literal, 1, `'\`)
	case first == '"', first == '`':
		return scanQuoted(text, quotedName, 0, text[:1])
	case first == '$':
		return scanDollar(text)
	case isDigit(first):
		return number, runOf(text, func(r rune) bool { return isDigit(r) || r == '.' || r == '_' })
	case isLetter(first):
		return word, runOf(text, func(r rune) bool { return isLetter(r) || isDigit(r) || r == '$' })
	}
	return symbol, 1
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

// isSpace includes the odd spaces that come with text from a web page or an editor.
func isSpace(r rune) bool {
	return r == ' ' || r == '\t' || r == '\n' || r == '\r' || r == '\f' || r == 0xa0 ||
		0x2000 <= r && r <= 0x200f || r == 0x202f || r == 0x205f || r == 0x2060 || r == 0x3000 || r == 0xfeff
}

func isLetter(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || r >= utf8.RuneSelf && !isSpace(r)
}

func runOf(text string, belongs func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text, belongs))
}

// scanQuoted scans a quoted token. The first byte of special is the quote, and any other byte of special escapes the byte after it.
func scanQuoted(text string, kind tokenKind, opening int, special string) (tokenKind, int) {
	for i := opening + 1; i < len(text); i += 2 {
		next := strings.IndexAny(text[i:], special)
		if next < 0 {
			break
		}
		if i += next; text[i] == special[0] && !strings.HasPrefix(text[i+1:], special[:1]) {
			return kind, i + 1
		}
	}
	return unclosed, len(text)
}

func scanComment(text string) (tokenKind, int) {
	for i, depth := 0, 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return blank, i + 1
			}
		}
	}
	return unclosed, len(text)
}

// scanDollar reads $tag$...$tag$, or a parameter.
func scanDollar(text string) (tokenKind, int) {
	size := 1 + runOf(text[1:], func(r rune) bool { return isLetter(r) || isDigit(r) })
	if size == len(text) || text[size] != '$' || isDigit(rune(text[1])) {
		return word, size
	}
	mark := text[:size+1]
	if inside := strings.Index(text[len(mark):], mark); inside >= 0 {
		return literal, inside + 2*len(mark)
	}
	return unclosed, len(text)
}

// Quote returns a name as a quoted SQL identifier.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Literal returns a text as an SQL string literal.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
