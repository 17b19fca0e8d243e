package delimited

import (
	"errors"
	"fmt"
	"slices"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// Header is how a file is written, and what its columns are.
type Header struct {
	Dialect
	// Names has "" for a column that must have no values. It is empty if the file is.
	Names   []string
	Unnamed []Unnamed
	Repeats []Repeat
	// End is the offset of the rows, and NextLine their first line.
	End      int
	NextLine int64
	// Title is the first of the records above the header, if there are any, and TitleLines is their number.
	Title      string
	TitleLines int
	// Matches counts the names that are known.
	Matches int
	// FirstRows counts the rows near the start.
	FirstRows int

	cells    []Cell // nil if the file has no header
	width    int    // where the last name that the file gives ends
	nameless []int

	// The rest serves to tell rows from other records.
	skip      Skip
	lastNamed int64 // the highest line in skip
	rules     *spelling.Rules
	columns   []columnSummary
	firstRow  *NonDataRecord // nil if the record under the header is like any other

	hasRowNames, startsWithIndex bool
	quotesNames                  bool  // even those that need no quotes
	fillsFirst                   bool  // the rows have a first value, so that a last one with none stands out
	isLarge                      bool  // a review would take long enough to be worth avoiding
	titleLine                    int64 // that of the header, if it may be a title with a comma in it
}

// ErrHeaderLooksLikeRow means that the line which would be the header is more likely the first row.
var ErrHeaderLooksLikeRow = errors.New("looks like a row")

// header describes the chosen reading.
func (s *sniffer) header(t *trial) (*Header, error) {
	h := &Header{Dialect: t.Dialect, Matches: t.matches, End: len(s.text), skip: s.Skip, lastNamed: s.Skip.end(), rules: s.Rules}
	if len(t.records) == 0 {
		if t.splitErr == nil && !s.isWhole {
			return nil, fmt.Errorf("no header ends in its first %d MiB, which is the limit; close the quote, or shorten the line", len(s.text)>>20)
		}
		return h, t.splitErr
	}
	top := t.records[t.header]
	h.QuotesAll, h.FirstRows, h.End = s.quotesAll(t), len(t.records)-t.header-1, top.end
	if h.TitleLines = t.header; t.header > 0 {
		h.Title = string(t.records[0].first().Text)
	}
	rows := t.records[t.header+1:]
	if s.HeaderLine == NoHeader {
		h.Names, h.End, h.FirstRows, rows = s.namesFor(t), s.from, len(t.records), t.records
		h.width, h.quotesNames = len(h.Names), h.QuotesAll
	} else {
		h.Names, h.cells, h.width, h.quotesNames = s.namesIn(top), top.cells[:top.extent], top.extent, s.quotesNames(top)
		s.nameAll(h, t)
	}
	h.NextLine = 1 + CountLines(s.text[:h.End])

	var named schema.Schema
	for _, name := range h.Names {
		if name != "" {
			named.Fields = append(named.Fields, schema.Field{Name: name})
		}
	}
	if err := named.Validate(); err != nil {
		return nil, fmt.Errorf("header: %w", err)
	}
	if s.HeaderLine == 0 && t.matches == 0 && s.headerLooksLikeRow(t) {
		return nil, fmt.Errorf("line %d %w, as %.40q has numbers or dates where the lines below do; "+
			"give --header %[1]d if those are the names of its columns, or --header none if it has no header",
			1+CountLines(s.text[:top.start]), ErrHeaderLooksLikeRow, excerpt(top.cells, t.Delimiter))
	}
	h.hasRowNames, h.startsWithIndex = t.hasRowNames, len(h.Unnamed) > 0 && h.Unnamed[0].IsIndex && h.Unnamed[0].Cell == 0
	if s.HeaderLine == 0 && t.matches < 2 && isSentence(top.cells) {
		h.titleLine = 1 + CountLines(s.text[:top.start])
	}
	h.isLarge, h.fillsFirst = !s.IsSheet && !s.isWhole, len(rows) > 0 && rows[0].has(0)
	s.describeColumns(h, rows)
	s.classifyFirstRow(h, rows)
	return h, nil
}

// namesIn unescapes the names in a record, and drops the spaces around them unless a known column has them.
func (s *sniffer) namesIn(top *record) []string {
	names := make([]string, top.extent)
	for i := range names {
		c := top.cells[i]
		if names[i] = string(s.Rules.Unescape(c.Text, c.Syntax)); s.known.Find(names[i]) < 0 {
			names[i] = string(s.Rules.Unescape(spelling.Trim(c.Text), c.Syntax))
		}
	}
	return names
}

// namesFor names the columns of a file with no header: the known ones in order, then by number.
func (s *sniffer) namesFor(t *trial) []string {
	width := 0
	for _, rec := range t.records {
		width = max(width, rec.extent)
	}
	if !s.IsSheet {
		width = len(t.records[0].cells)
	}
	names := make([]string, width)
	for i := range names {
		if names[i] = numberedName(i); i < len(s.Known.Fields) {
			names[i] = s.Known.Fields[i].Name
		}
	}
	return names
}

var plainName = base.LazyRegexp(`^[\pL\pN_]+( [\pL\pN_]+)*$`)

// quotesAll reports a file that quotes even a plain name in its header, and every value.
func (s *sniffer) quotesAll(t *trial) bool {
	for _, rec := range t.records[t.header:] {
		if slices.ContainsFunc(rec.cells[:min(t.width, len(rec.cells))], func(c Cell) bool { return c.Syntax != spelling.Quoted }) {
			return false
		}
	}
	return s.quotesNames(t.records[t.header])
}

// quotesNames reports a header with all its names in quotes, although one needs none.
func (s *sniffer) quotesNames(top *record) bool {
	if slices.ContainsFunc(top.cells, func(c Cell) bool { return hasValue(c) && c.Syntax != spelling.Quoted }) {
		return false
	}
	return slices.ContainsFunc(s.namesIn(top), func(name string) bool {
		return plainName().MatchString(name) && spelling.IsPlainText([]byte(name)) && new(scalar.Inferrer).Add([]byte(name)) == scalar.Text
	})
}
