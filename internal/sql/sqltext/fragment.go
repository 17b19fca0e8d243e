package sqltext

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"lakefs-mount/internal/base"
)

// maxBytes is the limit on one statement.
const maxBytes = 4 << 20

var errTooLong = fmt.Errorf("a statement may have %d MiB; put the rows in a file, and select from that", maxBytes>>20)

// Fragment is a statement or a part of one, as the user gave it.
type Fragment struct {
	Text string
	// Name says where a fragment that is not a whole statement comes from, such as a flag.
	Name string
	// Lines and Columns count the lines and characters that come before the text in a script.
	Lines, Columns int
}

// Error is an error at a position in a Fragment. Its message shows the line, with a caret under that position.
type Error struct {
	Err      error
	fragment *Fragment
	offset   int
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	const mostBefore, mostAfter = 60, 40
	text := e.fragment.Text
	start := strings.LastIndexByte(text[:e.offset], '\n') + 1
	rest, _, _ := strings.Cut(text[e.offset:], "\n")
	before, after := []rune(text[start:e.offset]), []rune(strings.TrimRight(rest, "\r"))
	line, column := e.fragment.Lines+strings.Count(text[:start], "\n")+1, len(before)+1
	if start == 0 {
		column += e.fragment.Columns
	}
	if len(before) > mostBefore {
		before = append([]rune("..."), before[len(before)-mostBefore:]...)
	}
	if len(after) > mostAfter {
		after = append(after[:mostAfter], []rune("...")...)
	}
	place := e.fragment.Name
	if place == "" {
		place = fmt.Sprintf("line %d, column %d", line, column)
	}
	shown := func(runes []rune) string {
		return base.EscapeControls(strings.ReplaceAll(string(runes), "\t", " "), "")
	}
	return fmt.Sprintf("%s: %v\n  %s%s\n  %*s", place, e.Err, shown(before), shown(after), utf8.RuneCountInString(shown(before))+1, "^")
}

func (f *Fragment) errorAt(offset int, err error) error {
	if _, isPlaced := errors.AsType[*Error](err); isPlaced || err == nil {
		return err
	}
	return &Error{err, f, offset}
}

// tokens splits a statement or an expression of the user into tokens, and marks its tables.
func (f *Fragment) tokens() (Span, error) {
	if len(f.Text) > maxBytes {
		return Span{}, errTooLong
	}
	all, err := f.split()
	all.markTables()
	return all, err
}

// split returns the tokens that are not blank, and checks that their brackets are balanced.
func (f *Fragment) split() (Span, error) {
	const openers, closers, maxDepth = "([{", ")]}", 200
	for i, r := range f.Text {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(f.Text[i:], string(utf8.RuneError)) {
			return Span{}, f.errorAt(i, errors.New("this is not UTF-8 text; save the statement as that"))
		}
	}
	all, open := Span{fragment: f}, []int{}
	for at := 0; at < len(f.Text); {
		kind, size := scan(f.Text[at:])
		switch closer := strings.IndexByte(closers, f.Text[at]); {
		case kind == unclosed:
			return Span{}, f.errorAt(at, errors.New("this string, name or comment has no end; close it"))
		case strings.IndexByte(openers, f.Text[at]) >= 0:
			if open = append(open, at); len(open) > maxDepth {
				return Span{}, f.errorAt(at, fmt.Errorf("brackets may be nested %d deep; use fewer", maxDepth))
			}
		case closer >= 0 && (len(open) == 0 || f.Text[open[len(open)-1]] != openers[closer]):
			return Span{}, f.errorAt(at, fmt.Errorf("this %c closes no %c; balance the brackets", closers[closer], openers[closer]))
		case closer >= 0:
			open = open[:len(open)-1]
		}
		if kind != blank {
			all.tokens = append(all.tokens, token{kind: kind, start: int32(at), end: int32(at + size)})
		}
		at += size
	}
	if len(open) > 0 {
		return Span{}, f.errorAt(open[len(open)-1], errors.New("this bracket is never closed; close it"))
	}
	for len(all.tokens) > 0 && all.is(len(all.tokens)-1, ";") {
		all.tokens = all.tokens[:len(all.tokens)-1]
	}
	for i, t := range all.tokens {
		if all.is(i, ";") {
			return Span{}, f.errorAt(int(t.start), errors.New("a semicolon cannot stand here; remove it"))
		}
	}
	return all, nil
}
