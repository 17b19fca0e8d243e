package delimited

import (
	"bytes"
	"slices"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/input/spelling"
)

// trial is the sample at the start of a file, parsed under one candidate dialect.
type trial struct {
	Dialect
	records  []*record // the first records that are not blank
	splitErr error     // the error that stopped the parsing

	header     int // an index into records
	start      int // the header's offset
	width      int
	matches    int   // how many of the header's names are known
	mismatches int   // how many records do not fit the header, plus one for splitErr
	ambiguity  error // set if the delimiter, the quoting or the header is ambiguous

	hasRowNames, mayHaveRowNames bool
}

type record struct {
	cells               []Cell
	start, end          int
	filled, extent      int // how many cells have values, and how many cells there are up to the last value
	followsGap          bool
	hasSpaced, hasTight bool
}

func (r *record) first() Cell { return firstValue(r.cells) }

func (r *record) has(column int) bool { return column < r.extent && hasValue(r.cells[column]) }

func (s *sniffer) read(d Dialect) *trial {
	const maxRecords, maxKeptCells, minRecords = 200, 200_000, 3
	t, text := &trial{Dialect: d}, s.text
	if !s.isWhole {
		text = text[:s.from+d.Cut(text[s.from:])]
	}
	split, kept, followsGap := s.newHeader(d).Rows(text, 1), 0, false
	for split.at = s.from; split.more() && t.splitErr == nil; {
		switch isRecord, err := split.nextRecord(); {
		case !isRecord:
			t.splitErr = err
		case len(t.records) == maxRecords || kept > maxKeptCells && len(t.records) >= minRecords:
		case !slices.ContainsFunc(split.cells, hasValue) && (s.HeaderLine != NoHeader || split.isBlank()): // with no header, "" is a row
			followsGap = true
		default:
			t.records, kept, followsGap = append(t.records, split.record(followsGap)), kept+len(split.cells), false
		}
	}
	if n := len(t.records); s.Skip.last && s.isWhole && n > 1 && n < maxRecords && kept <= maxKeptCells {
		t.records = t.records[:n-1]
	}
	if len(t.records) > 0 {
		if !s.addRowNames(t) {
			s.findHeader(t)
		}
		top := t.records[t.header]
		t.start, t.width, t.matches, t.mismatches = top.start, top.extent, s.matches(top), s.mismatchesBelow(t, t.header, false)
	}
	if t.splitErr != nil {
		t.mismatches++
	}
	return t
}

func (s *splitter) record(followsGap bool) *record {
	r := &record{cells: slices.Clone(s.cells), start: s.start, end: s.at, followsGap: followsGap, hasSpaced: s.hasSpaced, hasTight: s.hasTight}
	s.unescaped = nil // the cloned cells still point into this buffer
	for i, c := range r.cells {
		if hasValue(c) {
			r.filled, r.extent = r.filled+1, i+1
		}
	}
	return r
}

// mismatchesBelow counts the later records that do not fit a candidate header. Short records count unless allowsShort is set.
func (s *sniffer) mismatchesBelow(t *trial, header int, allowsShort bool) (mismatches int) {
	top, rows := t.records[header], t.records[header+1:]
	indexes := slices.IndexFunc(top.cells, hasValue)
	// An indented title looks like the header of a data frame with an index, but a real header follows it.
	if indexes > 0 && len(rows) > 0 && (indexes > top.filled+1 || rows[0].followsGap || s.hasOnlyNames(rows[0]) && s.hasTypedColumn(t, header+1)) {
		indexes = 0
	}
	for _, rec := range rows {
		fits := rec.extent <= top.extent && (t.isSheet || len(rec.cells) >= top.extent || allowsShort && len(rec.cells) > 1)
		for i := indexes; fits && top.filled < top.extent && i < rec.extent; i++ {
			fits = hasValue(top.cells[i]) || rec.cells[i].isEmpty() || i == 0 && isWholeNumber(rec.cells[i])
		}
		mismatches += oneIf(!fits)
	}
	return mismatches
}

// isPadded reports whether spaces follow every delimiter, from the header on.
func (t *trial) isPadded() bool {
	rows := t.records[t.header:]
	return slices.ContainsFunc(rows, func(rec *record) bool { return rec.hasSpaced }) &&
		!slices.ContainsFunc(rows, func(rec *record) bool { return rec.hasTight })
}

func (t *trial) hasSingleQuotedHeader() bool {
	return len(t.records) > 0 && !slices.ContainsFunc(t.records[t.header].cells, func(c Cell) bool {
		return hasValue(c) && (c.Syntax != spelling.Unquoted || !bytes.HasPrefix(c.Text, []byte("'")) || !bytes.HasSuffix(c.Text, []byte("'")))
	})
}

var escapePattern = base.LazyRegexp(`\\[\\` + escapeLetters + `]`)

// mayHaveEscapes reports whether the text has both \N and backslash escapes, as a database dump does.
func (t *trial) mayHaveEscapes() bool {
	var hasNull, hasEscape bool
	for _, rec := range t.records {
		for _, c := range rec.cells {
			if c.Syntax == spelling.Unquoted && bytes.IndexByte(c.Text, '\\') >= 0 {
				hasNull, hasEscape = hasNull || string(c.Text) == `\N`, hasEscape || escapePattern().Match(c.Text)
			}
		}
	}
	return hasNull && hasEscape
}
