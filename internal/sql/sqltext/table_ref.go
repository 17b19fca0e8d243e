package sqltext

import (
	"slices"
	"strings"
)

// TableRef is a reference to rows other than a table's newest version: time travel, a range of changes, or a file.
// Exactly one of Version, Time, Changes and File is set.
type TableRef struct {
	At      Span
	Table   Name // of a Version or a Time
	Version Span
	Time    Span
	Changes []Span // the arguments of a function of changes
	File    *File
	// IsStar means that At is not the File, but a * that takes its columns.
	IsStar bool
}

// The functions that read a range of changes. Delta Lake's table_changes includes its first commit, while changes starts after it.
const (
	ChangesFunction      = "changes"
	DeltaChangesFunction = "table_changes"
	DiffFunction         = "diff" // gives the net changes
)

// IsChangesFunction reports whether a name is that of a function that reads a range of changes.
func IsChangesFunction(name string) bool {
	return slices.Contains([]string{ChangesFunction, DeltaChangesFunction, DiffFunction}, strings.ToLower(name))
}

// Name returns the name by which a query knows the rows, unless they have an alias.
func (t TableRef) Name() string {
	switch {
	case t.File != nil:
		return t.File.Name
	case t.Changes != nil:
		return strings.ToLower(t.At.text(0))
	}
	return t.Table.Text
}

// tableRef returns the TableRef that starts at a token, and the position after it. If there is none, end is 0.
func (s Span) tableRef(i int) (t TableRef, end int, err error) {
	if t.File, err = s.fileOfStar(i); t.File != nil || err != nil {
		t.At, t.IsStar = s.slice(i, i+1), true
		return t, i + 1, err
	}
	switch t.File, err = s.file(i); {
	case t.File != nil:
		t.At = t.File.At
		return t, i + len(t.At.tokens), err
	case !s.isName(i):
		return t, 0, nil
	case s.is(i, "AT ( VERSION = >", "AT ( TIMESTAMP = >"):
		return t, 0, s.slice(i, i+1).Errorf("write t VERSION AS OF 3, or t TIMESTAMP AS OF '2026-03-01 12:00:00'")
	case s.tokens[i].isTable && IsChangesFunction(s.text(i)) && s.is(i+1, "("):
		p := parser{Span: s, next: i + 1}
		p.bracketed(func() { t.Changes = append(t.Changes, p.until("a value", ",")) })
		if len(t.Changes) < 2 || len(t.Changes) > 3 {
			p.failWith(s.slice(i, i+1).Errorf("write it like %[1]s('t', 3, 7), or %[1]s('t', 3) up to the newest version", s.text(i)))
		}
		t.At = s.slice(i, p.next)
		return t, p.next, p.err
	}
	keyword := i + 1 + s.match(i+1, "FOR")
	if !s.is(keyword, "VERSION AS OF", "TIMESTAMP AS OF") {
		return t, 0, nil
	}
	switch value := keyword + 3; {
	case s.isName(i-1) && s.startsTable(i-1), s.is(i-1, "AS") && s.startsTable(i-2):
		return t, 0, s.slice(i, i+1).Errorf("the alias goes last, as in t VERSION AS OF 3 AS old")
	case s.kind(value) == number, s.kind(value) == literal, s.is(value, "("):
		end = s.skip(value)
	case s.is(value, "TIMESTAMP", "TIMESTAMPTZ", "DATE") && s.kind(value+1) == literal:
		end = value + 2
	case s.startsTable(i):
		return t, 0, s.slice(keyword, value).Errorf("AS OF takes a number or a string; put any other expression in parentheses")
	default: // a column with the alias "of"
		return t, 0, nil
	}
	if t.At, t.Table = s.slice(i, end), s.name(i); s.is(keyword, "VERSION") {
		t.Version = s.slice(keyword+3, end)
	} else {
		t.Time = s.slice(keyword+3, end)
	}
	return t, end, nil
}
