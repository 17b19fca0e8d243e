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

// Header is the result of sniffing a file: its dialect, its column names and where its rows start.
type Header struct {
	Dialect
	// Names holds the column names, with "" for a column that must have no values. It is empty for an empty file.
	Names   []string
	Unnamed []Unnamed
	// End is the byte offset at which the rows start, and NextLine is the line number there.
	End      int
	NextLine int64
	// Notices tell of titles above the header and of renamed columns. Each continues a sentence that starts with the file's name.
	Notices []string
	// Matches counts the names that are in Hints.Known.
	Matches int
	// FirstRows counts the rows in the sniffed sample.
	FirstRows int

	cells    []Cell // nil if the file has no header
	width    int    // the number of columns up to the last one that the file names
	nameless []int

	// The remaining fields help to tell data rows from other records.
	skip     Skip
	rules    *spelling.Rules
	columns  []columnSummary
	firstRow *NonDataRecord // set if the record under the header may be units or more column names

	hasRowNames, startsWithIndex bool
	quotesNames                  bool  // the header quotes even names that need no quotes
	fillsFirst                   bool  // the first row has a first value, so a last row without one stands out
	isLarge                      bool  // the file is large enough that Classify is worth avoiding
	titleLine                    int64 // the header's line, if the header may really be a title with a comma in it
}

// ErrHeaderLooksLikeRow means that the line in the header's position is more likely the first data row.
var ErrHeaderLooksLikeRow = errors.New("looks like a row")

// newHeader returns a header with no columns, which is enough to split records and to pass over the skipped lines.
func (s *sniffer) newHeader(d Dialect) *Header {
	return &Header{Dialect: d, End: len(s.text), skip: s.Skip, rules: s.Rules}
}

func (s *sniffer) header(t *trial) (*Header, error) {
	h := s.newHeader(t.Dialect)
	if len(t.records) == 0 {
		if t.splitErr == nil && !s.isWhole {
			return nil, fmt.Errorf("no header ends in its first %d MiB, which is the limit; close the quote, or shorten the line", len(s.text)>>20)
		}
		return h, t.splitErr
	}
	top, rows := t.records[t.header], t.records[t.header+1:]
	h.QuotesAll, h.Matches, h.End = s.quotesAll(t), t.matches, top.end
	if t.header > 0 {
		h.Notices = append(h.Notices, fmt.Sprintf("has its header in line %d, so %.40q and whatever else stands above that is passed over; "+
			"--header can name another line", CountLines(s.text[:top.end]), t.records[0].first().Text))
	}
	if s.HeaderLine == NoHeader {
		h.Names, h.End, rows = s.namesFor(t), s.from, t.records
		h.width, h.quotesNames = len(h.Names), h.QuotesAll
	} else {
		h.Names, h.cells, h.width, h.quotesNames = s.namesIn(top), top.cells[:top.extent], top.extent, s.quotesNames(top)
		s.nameAll(h, t)
	}
	h.NextLine, h.FirstRows = 1+CountLines(s.text[:h.End]), len(rows)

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
			s.lineOf(top), ErrHeaderLooksLikeRow, excerpt(top.cells, t.Delimiter))
	}
	h.hasRowNames, h.startsWithIndex = t.hasRowNames, len(h.Unnamed) > 0 && h.Unnamed[0].IsIndex && h.Unnamed[0].Cell == 0
	if s.HeaderLine == 0 && t.matches < 2 && isSentence(top.cells) {
		h.titleLine = s.lineOf(top)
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

// namesFor names the columns of a file with no header: after the known columns in order, and then by number.
func (s *sniffer) namesFor(t *trial) []string {
	width := len(t.records[0].cells)
	if s.IsSheet {
		width = widest(t.records)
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

// quotesAll reports whether the sample quotes every value, and even a header name that needs no quotes.
func (s *sniffer) quotesAll(t *trial) bool {
	for _, rec := range t.records[t.header:] {
		if slices.ContainsFunc(rec.cells[:min(t.width, len(rec.cells))], isUnquoted) {
			return false
		}
	}
	return s.quotesNames(t.records[t.header])
}

// quotesNames reports whether every name in the header is quoted, although some name needs no quotes.
func (s *sniffer) quotesNames(top *record) bool {
	if slices.ContainsFunc(top.cells, func(c Cell) bool { return hasValue(c) && c.Syntax != spelling.Quoted }) {
		return false
	}
	return slices.ContainsFunc(s.namesIn(top), func(name string) bool {
		return plainName().MatchString(name) && spelling.IsPlainText([]byte(name)) && new(scalar.Inferrer).Add([]byte(name)) == scalar.Text
	})
}
