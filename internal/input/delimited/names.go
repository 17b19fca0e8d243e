package delimited

import (
	"bytes"
	"fmt"
	"slices"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
	"lakefs-mount/schema"
)

// Unnamed is a column that has no name in the file. Header.Names holds a generated name for it.
type Unnamed struct {
	Cell int
	// IsIndex marks a column with values left of the first name. IsOnlyIndex marks the only such column, which may be a row counter.
	IsIndex, IsOnlyIndex bool
}

// nameAll generates a unique name for each column whose name is missing or repeated. Names from the file take precedence.
func (s *sniffer) nameAll(h *Header, t *trial) {
	const mostSpare = 256 // a spreadsheet may save thousands of empty columns
	top, taken := t.records[t.header], map[string]bool{}
	width := min(len(top.cells), top.extent+mostSpare)
	if s.IsSheet {
		width = max(width, widest(t.records[t.header:]))
	}
	h.Names = append(h.Names, make([]string, width-len(h.Names))...)
	isFirst := make([]bool, width)
	for i, name := range h.Names {
		isFirst[i] = name != "" && !taken[schema.Fold(name)]
		taken[schema.Fold(name)] = true
	}
	reserve := func(wanted string) string {
		name := spelling.FreeName(wanted, func(name string) bool { return taken[schema.Fold(name)] })
		taken[schema.Fold(name)] = true
		return name
	}
	indexes, others := t.unnamedWithValues(t.header)
	// A line that names few of its columns is likelier a title than a header.
	isHeader := top.filled > 1 && len(others) <= top.filled || s.HeaderLine > 0
	for i, name := range h.Names {
		switch {
		case isFirst[i]:
		case name != "":
			h.Names[i] = reserve(name)
			h.Notices = append(h.Notices, fmt.Sprintf("repeats the name %q, so that column is read as %q", name, h.Names[i]))
		case slices.Contains(indexes, i):
			h.Names[i], h.Unnamed = reserve(spelling.IndexName), append(h.Unnamed, Unnamed{i, true, len(indexes) == 1})
		case isHeader && len(taken) < schema.MaxColumns:
			h.Names[i], h.Unnamed = reserve(numberedName(i)), append(h.Unnamed, Unnamed{Cell: i})
		default:
			h.nameless = append(h.nameless, i)
		}
	}
}

func numberedName(column int) string { return fmt.Sprintf("column%d", column+1) }

func widest(records []*record) (width int) {
	for _, rec := range records {
		width = max(width, rec.extent)
	}
	return width
}

// unnamedWithValues returns the columns that have values but no name, split into those before the first name and the rest.
func (t *trial) unnamedWithValues(header int) (leading, others []int) {
	top, rows := t.records[header], t.records[header+1:]
	firstName := slices.IndexFunc(top.cells, hasValue)
	for i := range widest(rows) {
		switch {
		case top.has(i) || !slices.ContainsFunc(rows, func(rec *record) bool { return rec.has(i) }):
		case i < firstName:
			leading = append(leading, i)
		default:
			others = append(others, i)
		}
	}
	return leading, others
}

var rowLabelName = base.LazyRegexp(`(?i)^(#|no|nr|index|.*(name|[ _]id|key|code|label)|id|country|region|state|city|product|item|year|date)$`)

// namesRows reports whether a cell is a typical name for a column of row labels.
func namesRows(c Cell) bool { return rowLabelName().Match(spelling.Trim(c.Text)) }

func isUnquoted(c Cell) bool { return c.Syntax != spelling.Quoted }

// rowNames reports whether each row starts with a row name for which the header has no cell, as R's write.table
// writes it. One stray delimiter in each row looks the same, so R's quoting or other evidence is required. may
// is true if further rows could supply that evidence.
func (s *sniffer) rowNames(t *trial, header int) (has, may bool) {
	top, rows := t.records[header], t.records[header+1:]
	if t.isSheet || s.HeaderLine == NoHeader || top.filled < len(top.cells) || len(rows) == 0 || rows[0].followsGap {
		return false, false
	}
	isQuoted, isFull := !slices.ContainsFunc(top.cells, isUnquoted), false
	seen, areLabels := map[string]bool{}, true
	var numbers spelling.IndexStats
	for _, rec := range rows {
		name := rec.cells[0]
		if len(rec.cells) != len(top.cells)+1 || name.isEmpty() || seen[string(name.Text)] {
			return false, false
		}
		numbers.AddText(name.Text)
		seen[string(name.Text)], areLabels = true, areLabels && s.family(name) == scalar.Text
		isQuoted, isFull = isQuoted && !isUnquoted(name), isFull || rec.extent == len(rec.cells)
	}
	// Quotes are no evidence in a file that quotes every value.
	isQuoted = isQuoted && (numbers.IsCounter() || slices.ContainsFunc(rows, func(rec *record) bool { return slices.ContainsFunc(rec.cells, isUnquoted) }))
	if !isQuoted && (len(top.cells) == 1 || namesRows(top.cells[0]) || !areLabels && !numbers.IsCounter()) {
		return false, false
	}
	if !isFull || s.hasTypedColumn(t, header+1) { // the rows end in a delimiter, or the first "row" is the header under a title
		return false, true
	}
	isTyped := false
	for column := 1; column <= len(top.cells); column++ {
		isTyped = isTyped || s.familyBelow(t, header, column) != scalar.Text
	}
	return isQuoted || len(rows) > 1 && isTyped && !mayHoldDelimiter(t, rows), true
}

// mayHoldDelimiter reports whether the extra cell in every row may come from an unquoted comma, as in Smith, John or 2,50.
func mayHoldDelimiter(t *trial, rows []*record) bool {
	for column := 1; column < len(rows[0].cells); column++ {
		isPhrase, isNumber := true, t.Delimiter == ','
		digits := len(rows[0].cells[column].Text)
		for _, rec := range rows {
			before, c := rec.cells[column-1], rec.cells[column]
			isPhrase = isPhrase && bytes.HasPrefix(c.Text, []byte(" "))
			isNumber = isNumber && column > 1 && isWholeNumber(before) && isWholeNumber(c) && len(c.Text) == digits
		}
		if isPhrase || isNumber && (digits == 2 || digits == 3) {
			return true
		}
	}
	return false
}

// addRowNames inserts an empty first cell into the header if the rows start with row names, and reports whether it did.
func (s *sniffer) addRowNames(t *trial) bool {
	header := 0
	for s.HeaderLine == 0 && header < len(t.records)-1 && t.records[header].isComment() {
		header++
	}
	if t.hasRowNames, t.mayHaveRowNames = s.rowNames(t, header); t.hasRowNames {
		top := t.records[header]
		t.header, top.cells, top.extent = header, slices.Insert(top.cells, 0, Cell{}), top.extent+1
	}
	return t.hasRowNames
}
