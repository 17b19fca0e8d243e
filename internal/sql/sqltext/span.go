package sqltext

import (
	"fmt"
	"slices"
	"strings"
)

// Span is a run of the user's tokens. The zero value is empty.
type Span struct {
	fragment *Fragment
	tokens   []token
}

// Name is the name of a table or a column, without its quotes.
type Name struct {
	Text string
	At   Span
}

// IsEmpty reports whether there are no tokens.
func (s Span) IsEmpty() bool { return len(s.tokens) == 0 }

// String returns the text as it was typed.
func (s Span) String() string {
	if s.IsEmpty() {
		return ""
	}
	return s.fragment.Text[s.tokens[0].start:s.tokens[len(s.tokens)-1].end]
}

// Blame makes an error point at the span, unless it points somewhere already.
func (s Span) Blame(err error) error {
	if s.IsEmpty() {
		return err
	}
	return s.fragment.errorAt(int(s.tokens[0].start), err)
}

// Errorf returns an error that points at the span.
func (s Span) Errorf(format string, args ...any) error { return s.Blame(fmt.Errorf(format, args...)) }

func (s Span) slice(from, to int) Span { return Span{s.fragment, s.tokens[from:to]} }

// kind and text treat a position past either end as a blank.
func (s Span) kind(i int) tokenKind {
	if i < 0 || i >= len(s.tokens) {
		return blank
	}
	return s.tokens[i].kind
}

func (s Span) text(i int) string {
	if s.kind(i) == blank {
		return ""
	}
	return s.fragment.Text[s.tokens[i].start:s.tokens[i].end]
}

// is reports whether the tokens at a position spell one of some phrases, in any letter case.
func (s Span) is(i int, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return s.match(i, phrase) > 0 })
}

// match returns how many tokens spell a phrase, or 0. After a dot, a keyword is a name.
func (s Span) match(i int, phrase string) (count int) {
	if s.kind(i) == word && s.text(i-1) == "." {
		return 0
	}
	for part := range strings.SplitSeq(phrase, " ") {
		if text := s.text(i + count); len(text) != len(part) || !strings.EqualFold(text, part) {
			return 0
		}
		count++
	}
	return count
}

func (s Span) isName(i int) bool { return s.kind(i) == word || s.kind(i) == quotedName }

// unquoted returns what a token stands for. It leaves a string with escapes or dollars as it is.
func (s Span) unquoted(i int) string {
	text := s.text(i)
	if quote := text[:1]; s.kind(i) == quotedName || quote == "'" {
		return strings.ReplaceAll(text[1:len(text)-1], quote+quote, quote)
	}
	return text
}

func (s Span) name(i int) Name { return Name{s.unquoted(i), s.slice(i, i+1)} }

// skip returns the position after a token, or after the brackets that it opens.
func (s Span) skip(i int) int {
	for depth := 0; ; {
		switch s.text(i) {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth--
		}
		if i++; depth <= 0 || i >= len(s.tokens) {
			return i
		}
	}
}

// Names returns each distinct word and quoted name in the span, skipping the token of except. They include all the
// tables that the span reads.
func (s Span) Names(except Name) (names []string) {
	seen := map[string]bool{}
	for i := range s.tokens {
		if !s.isName(i) || !except.At.IsEmpty() && &s.tokens[i] == &except.At.tokens[0] {
			continue
		}
		if name := s.unquoted(i); !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	return names
}

// startsTable reports whether a token is the name of a table, or starts a file or a table function. It leaves out the
// keywords that markTables also marks, which begin a subquery or, like TABLE, stand before the table.
func (s Span) startsTable(i int) bool {
	isMarked := func(i int) bool { return s.kind(i) != blank && s.tokens[i].isTable }
	return isMarked(i) && !isMarked(i+1) && !s.is(i, "SELECT", "VALUES", "WITH")
}
