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

// Rows reads the records below a header.
type Rows struct {
	splitter
	lineCounter
	header  *Header
	lastEnd int // where the last record that is not blank may end
	// Where the latest record that is not blank starts, and the one above that, or -1.
	latest, above int

	// Classify is asked at a record that may be no row, and only then. If it is nil, such a record is passed over,
	// unless it is merely short: that one is either a row or a fault.
	Classify func() (*Classification, error)
	// KeepsEmpty makes a record of empty cells a row.
	KeepsEmpty bool
	// Dropped counts the records that were passed over although they might be rows of nulls.
	Dropped int64
	// LastIsAmbiguous is set while the latest row needs the Verdict if it is the file's last. That may refuse it, but will not leave it out.
	LastIsAmbiguous bool
}

// Rows starts on a text of whole records, whose first line has some number.
func (h *Header) Rows(text []byte, firstLine int64) *Rows {
	r := &Rows{splitter: splitter{Dialect: h.Dialect, text: text}, lineCounter: lineCounter{line: firstLine}, header: h, lastEnd: len(text) + 1, latest: -1}
	if h.skip.last {
		r.lastEnd = len(bytes.TrimRightFunc(text, func(c rune) bool { return unicode.IsSpace(c) || c == rune(h.Delimiter) || c == rune(h.quote) }))
	}
	return r
}

// Next returns a cell for each of the header's names, valid until the following call, or nil at the end.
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

// needsClassification judges a record that is not blank.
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

// isLikelyRow reports a record such as that of Total Wine, or one with no first value. A file in which those are totals ends with totals.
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

// nextRecord splits a record, unless the user has named its line.
func (r *Rows) nextRecord() (isRecord bool, _ error) {
	err := r.next()
	if r.line <= r.header.lastNamed && r.header.skip.Has(r.Line()) {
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

// Line returns the first line of the last record.
func (r *Rows) Line() int64 { return r.lineAt(r.text, r.start) }

// isFirstRow reports the record under the header, if that is suspect.
func (r *Rows) isFirstRow() bool {
	first := r.header.firstRow
	return first != nil && r.line <= first.Line && r.Line() == first.Line
}

func (h *Header) isShort(cells []Cell) bool { return len(cells) < h.width && !h.isSheet }

// mayBeNonData reports a record that has the label of totals or a note, a phrase and nothing else, or perhaps sums with no label.
func (h *Header) mayBeNonData(cells []Cell) bool {
	if h.width < 2 || h.skip.KeepsAll {
		return false
	}
	if text := cells[0].Text; startsWithPrintable(text) && !h.startsWithIndex { // the usual rows, quickly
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

// labelAt returns the first cell with a value, after a row counter if there is one, or -1.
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

// mayLackLabel reports a record with no value in a column that starts every other row.
func (h *Header) mayLackLabel(cells []Cell) bool { return h.fillsFirst && cells[0].isEmpty() }

// isLonePhrase reports a record whose only value has more words than its column is known to have.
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

// Size returns the bytes of the last record.
func (r *Rows) Size() int { return r.at - r.start }

// fit leaves a cell for each name, if that loses nothing.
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

func isWholeNumber(c Cell) bool {
	return len(c.Text) > 0 && !slices.ContainsFunc(c.Text, func(b byte) bool { return b < '0' || b > '9' })
}

func namelessValue(column int, cells []Cell) error {
	return fmt.Errorf("column %d has no name, but holds %.40q; name it, or give --header with the header's line", column+1, cells[column].Text)
}
