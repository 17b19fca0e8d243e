package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
)

// Rows iterates over the data rows in a block of text below a header.
type Rows struct {
	splitter
	line       int64 // the line at lineOffset; Line counts further only when it is called
	lineOffset int
	header     *Header
	lastEnd    int // under --skip-lines last, a record that reaches this offset may be the file's last
	// latest and above are the offsets of the last two records that are not blank, or -1.
	latest, above int

	// Classify is called only at a record that may not be a data row. It is nil during incremental validation. Such
	// a record is then skipped, unless it is merely short, since a short record is either a row or an error.
	Classify func() (*Classification, error)
	// KeepsEmpty makes a record of empty cells a row.
	KeepsEmpty bool
	// Dropped counts the skipped records of empty cells, which might have been rows of nulls.
	Dropped int64
	// LastIsAmbiguous is set if the latest row must be classified should it be the file's last. Classify may then
	// refuse the file, but will not leave the row out.
	LastIsAmbiguous bool
}

// Rows returns an iterator over text, which holds whole records and starts at line firstLine.
func (h *Header) Rows(text []byte, firstLine int64) *Rows {
	r := &Rows{splitter: splitter{Dialect: h.Dialect, text: text}, line: firstLine, header: h, lastEnd: len(text) + 1, latest: -1}
	if h.skip.last {
		r.lastEnd = len(bytes.TrimRightFunc(text, func(c rune) bool { return unicode.IsSpace(c) || c == rune(h.Delimiter) || c == rune(h.quote) }))
	}
	return r
}

// Next returns the next row, with one cell for each of the header's names, or nil at the end. The cells are valid until the next call.
func (r *Rows) Next() ([]Cell, error) {
	for h := r.header; r.more(); {
		isRecord, err := r.nextRecord()
		switch {
		case err != nil:
			return nil, err
		case !isRecord:
			continue
		case r.isBlank():
			if isRow := len(r.cells) >= h.width && !r.isSheet; !isRow {
				continue
			} else if !r.KeepsEmpty {
				r.Dropped++
				continue
			}
		case r.needsClassification():
			if r.Classify == nil {
				continue
			}
			if found, err := r.Classify(); err != nil {
				return nil, err
			} else if found.isNonData(r.Line()) {
				continue
			}
		}
		if len(r.cells) != len(h.Names) || len(h.nameless) > 0 {
			err = r.fit()
		}
		if err == nil && r.repeatsHeader() {
			err = errors.New("it repeats the header, as when files are joined; remove it, or load the files themselves")
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", r.Line(), err)
		}
		return r.cells, nil
	}
	return nil, nil
}

// needsClassification reports whether the current record, which is not blank, may be something other than a data row.
func (r *Rows) needsClassification() bool {
	h := r.header
	r.above, r.latest, r.LastIsAmbiguous = r.latest, r.start, false
	if r.at >= r.lastEnd || r.isFirstRow() || h.isShort(r.cells) && r.Classify != nil {
		return true
	}
	if !h.mayBeNonData(r.cells) {
		return false
	}
	r.LastIsAmbiguous = h.isLarge && r.isLikelyRow()
	return !r.LastIsAmbiguous
}

// isLikelyRow reports whether a suspicious record is probably data: a name like Total Wine, or a row with no first value. A file
// in which such records are totals also ends with totals, so a large file is classified only if its last row is suspicious.
func (r *Rows) isLikelyRow() bool {
	h, at := r.header, r.header.labelAt(r.cells)
	label := h.label(r.cells[at])
	switch {
	case label == noLabel && !h.isLonePhrase(r.cells, at):
		return true
	case label > weakTotal || at >= len(h.columns) || h.columns[at].family != scalar.Text:
		return false
	case label == noLabel:
		return true
	case r.above < 0:
		return false
	}
	above := splitter{Dialect: h.Dialect, text: r.text, at: r.above}
	return above.next() == nil && !namesGroup(r.cells[at].Text, firstValue(above.cells).Text)
}

// nextRecord splits the next record. isRecord is false if --skip-lines names its line.
func (r *Rows) nextRecord() (isRecord bool, _ error) {
	err := r.next()
	if r.line <= r.header.skip.highest && r.header.skip.Has(r.Line()) {
		if err != nil {
			r.skipLine()
		}
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("line %d: %w", r.Line(), err)
	}
	return true, nil
}

// Line returns the line on which the current record starts.
func (r *Rows) Line() int64 {
	r.line, r.lineOffset = r.line+CountLines(r.text[r.lineOffset:r.start]), r.start
	return r.line
}

func (r *Rows) isFirstRow() bool {
	first := r.header.firstRow
	return first != nil && r.line <= first.Line && r.Line() == first.Line
}

func (h *Header) isShort(cells []Cell) bool { return len(cells) < h.width && !h.isSheet }

// mayBeNonData reports whether a record may be a footer: it has the label of a total or note, is a lone phrase, or may be unlabelled sums.
func (h *Header) mayBeNonData(cells []Cell) bool {
	if h.width < 2 || h.skip.KeepsAll {
		return false
	}
	if text := cells[0].Text; startsWithPrintable(text) && !h.startsWithIndex { // fast path for ordinary rows
		if isNumeral := text[0]-'0' <= 9 && text[len(text)-1]-'0' <= 9; isNumeral || len(cells) > 1 && startsWithPrintable(cells[1].Text) && !mayBeLabel(text) {
			return false
		}
	}
	at := h.labelAt(cells)
	if at < 0 || h.isMarkedAsText(cells[at]) && bytes.IndexByte(cells[at].Text, ' ') < 0 {
		return false
	}
	return h.label(cells[at]) != noLabel || h.isLonePhrase(cells, at) || h.mayLackLabel(cells)
}

func startsWithPrintable(text []byte) bool { return len(text) > 0 && text[0] > ' ' && text[0] <= '~' }

// labelAt returns the index of the first cell with a value, not counting a row counter, or -1.
func (h *Header) labelAt(cells []Cell) int {
	for i, c := range cells {
		if hasValue(c) && (i > 0 || !h.startsWithIndex || !isWholeNumber(c)) {
			return i
		}
	}
	return -1
}

func (h *Header) label(c Cell) label {
	if h.isMarkedAsText(c) {
		return noLabel
	}
	return labelOf(c.Text)
}

// mayLackLabel reports whether a record's first cell is empty, in a file whose rows have a first value.
func (h *Header) mayLackLabel(cells []Cell) bool { return h.fillsFirst && cells[0].isEmpty() }

// isLonePhrase reports whether a record's only value has more words than any sampled value of its column.
func (h *Header) isLonePhrase(cells []Cell, at int) bool {
	if at >= len(h.columns) || slices.ContainsFunc(cells[at+1:], hasValue) {
		return false
	}
	return cells[at].spaces() > h.columns[at].mostSpaces && spelling.Trim(cells[at].Text)[0]-'0' > 9
}

func (c Cell) spaces() int { return bytes.Count(spelling.Trim(c.Text), []byte(" ")) }

func (r *Rows) repeatsHeader() bool {
	top := r.header.cells
	return len(top) > 1 && bytes.Equal(r.cells[0].Text, top[0].Text) &&
		slices.EqualFunc(r.cells[:len(top)], top, func(a, b Cell) bool { return a.Syntax == b.Syntax && bytes.Equal(a.Text, b.Text) })
}

// Size returns the length of the current record in bytes.
func (r *Rows) Size() int { return r.at - r.start }

// fit pads or trims the record to one cell for each name. It fails if that would drop a value.
func (r *Rows) fit() error {
	width := len(r.header.Names)
	for len(r.cells) < width {
		r.cells = append(r.cells, Cell{})
	}
	switch beyond := slices.IndexFunc(r.cells[width:], hasValue); {
	case beyond >= 0 && r.isSheet:
		return namelessValue(width+beyond, r.cells)
	case beyond >= 0:
		return fmt.Errorf("it has %s but the header has %d; put double quotes around a value that holds %q, name every column, "+
			"or give --delimiter, --header with the header's line, or --skip-lines %d if it is no row",
			english.Plural(len(r.cells), "value", ""), width, r.Delimiter, r.Line())
	}
	r.cells = r.cells[:width]
	for _, column := range r.header.nameless {
		if hasValue(r.cells[column]) {
			return namelessValue(column, r.cells)
		}
	}
	return nil
}

func firstValue(cells []Cell) Cell { return cells[max(0, slices.IndexFunc(cells, hasValue))] }

func hasValue(c Cell) bool { return !c.isEmpty() }

func isWholeNumber(c Cell) bool { return len(c.Text) > 0 && !slices.ContainsFunc(c.Text, isNotDigit) }

func isNotDigit(b byte) bool { return b < '0' || b > '9' }

func namelessValue(column int, cells []Cell) error {
	return fmt.Errorf("column %d has no name, but holds %.40q; name it, or give --header with the header's line", column+1, cells[column].Text)
}
