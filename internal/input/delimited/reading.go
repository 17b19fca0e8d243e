package delimited

import (
	"bytes"
	"fmt"
	"slices"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/input/spelling"
)

// reading is the start of a file, taken to be in some dialect.
type reading struct {
	Dialect
	records []*record // the first that are not blank
	fault   error     // that stopped the splitting

	header  int // among the records
	width   int
	matches int   // known names in the header
	misfits int   // records that do not fit the header, and the fault
	doubt   error // why the header may be another record

	hasRowNames, mayHaveRowNames bool
}

type record struct {
	cells               []Cell
	start, end          int
	filled, extent      int // how many cells have values, and where the last of those ends
	followsGap          bool
	hasSpaced, hasTight bool
}

func (r *record) first() Cell { return firstValue(r.cells) }

func (r *record) has(column int) bool { return column < r.extent && hasValue(r.cells[column]) }

func (s *sniffer) read(d Dialect) *reading {
	const maxRecords, maxKeptCells, minRecords = 200, 200_000, 3
	r, text := &reading{Dialect: d}, s.text
	if !s.isWhole {
		text = text[:s.from+d.Cut(text[s.from:])]
	}
	split, kept, followsGap := splitter{Dialect: d, text: text, at: s.from}, 0, false
	lines, lastNamed := lineCounter{line: 1}, s.Skip.end()
	for split.more() && r.fault == nil {
		switch err := split.next(); {
		case lines.line <= lastNamed && s.Skip.Has(lines.lineAt(text, split.start)):
			if err != nil {
				split.passLine()
			}
		case err != nil:
			r.fault = fmt.Errorf("line %d: %w", 1+CountLines(text[:split.start]), err)
		case len(r.records) == maxRecords || kept > maxKeptCells && len(r.records) >= minRecords:
		case !slices.ContainsFunc(split.cells, hasValue) && (s.HeaderLine != NoHeader || split.isBlank()): // with no header, "" is a row
			followsGap = true
		default:
			r.records, kept, followsGap = append(r.records, split.record(followsGap)), kept+len(split.cells), false
		}
	}
	if n := len(r.records); s.Skip.last && s.isWhole && n > 1 && n < maxRecords && kept <= maxKeptCells {
		r.records = r.records[:n-1]
	}
	if len(r.records) > 0 {
		if !s.addRowNames(r) {
			s.findHeader(r)
		}
		r.width, r.matches, r.misfits = r.records[r.header].extent, s.matches(r.records[r.header]), s.misfitsBelow(r, r.header, false)
	}
	if r.fault != nil {
		r.misfits++
	}
	return r
}

func (s *splitter) record(followsGap bool) *record {
	r := &record{cells: slices.Clone(s.cells), start: s.start, end: s.at, followsGap: followsGap, hasSpaced: s.hasSpaced, hasTight: s.hasTight}
	s.unescaped = nil // the cells keep it
	for i, c := range r.cells {
		if hasValue(c) {
			r.filled, r.extent = r.filled+1, i+1
		}
	}
	return r
}

func (r *reading) headerStart() int {
	if len(r.records) == 0 {
		return 0
	}
	return r.records[r.header].start
}

// misfitsBelow counts the later records that speak against a header. Those with too few values do, unless it allows them.
func (s *sniffer) misfitsBelow(r *reading, header int, allowsShort bool) (misfits int) {
	top, rows := r.records[header], r.records[header+1:]
	indexes := slices.IndexFunc(top.cells, hasValue)
	// A title that does not start in the first column looks like the header of a frame with an index, but a header follows it.
	if indexes > 0 && len(rows) > 0 && (indexes > top.filled+1 || rows[0].followsGap || s.hasOnlyNames(rows[0]) && s.hasTypedColumn(r, header+1)) {
		indexes = 0
	}
	for _, rec := range rows {
		fits := rec.extent <= top.extent && (r.isSheet || len(rec.cells) >= top.extent || allowsShort && len(rec.cells) > 1)
		for i := indexes; fits && top.filled < top.extent && i < rec.extent; i++ {
			fits = hasValue(top.cells[i]) || rec.cells[i].isEmpty() || i == 0 && isWholeNumber(rec.cells[i])
		}
		misfits += rank(!fits)
	}
	return misfits
}

// isPadded reports that spaces follow every delimiter, from the header on.
func (r *reading) isPadded() bool {
	if len(r.records) == 0 {
		return false
	}
	rows := r.records[r.header:]
	return slices.ContainsFunc(rows, func(rec *record) bool { return rec.hasSpaced }) &&
		!slices.ContainsFunc(rows, func(rec *record) bool { return rec.hasTight })
}

func (r *reading) hasSingleQuotedHeader() bool {
	return len(r.records) > 0 && !slices.ContainsFunc(r.records[r.header].cells, func(c Cell) bool {
		return hasValue(c) && (c.Origin != spelling.Bare || !bytes.HasPrefix(c.Text, []byte("'")) || !bytes.HasSuffix(c.Text, []byte("'")))
	})
}

var escape = base.LazyRegexp(`\\[\\` + escapeLetters + `]`)

// mayHaveEscapes reports text as a database dumps it.
func (r *reading) mayHaveEscapes() bool {
	var hasNull, hasEscape bool
	for _, rec := range r.records {
		for _, c := range rec.cells {
			if c.Origin == spelling.Bare && bytes.IndexByte(c.Text, '\\') >= 0 {
				hasNull, hasEscape = hasNull || string(c.Text) == `\N`, hasEscape || escape().Match(c.Text)
			}
		}
	}
	return hasNull && hasEscape
}
