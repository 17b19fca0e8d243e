package delimited

import (
	"slices"
	"strconv"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
)

// headerLooksLikeRow reports whether the header's cells have the same type families as the values below them.
func (s *sniffer) headerLooksLikeRow(t *trial) bool {
	var alike []Cell
	for column, c := range t.records[t.header].cells {
		family, below := s.family(c), s.familyBelow(t, t.header, column)
		switch isLast := t.header+1 == len(t.records); {
		case family == scalar.Text && (below == scalar.Text || spelling.IsPlainText(c.Text) || c.isEmpty()):
		case family != scalar.Text && family != below && !isLast, isYear(c) && !isLast && !isYear(t.firstBelow(column)):
			return false
		default:
			alike = append(alike, c)
		}
	}
	top := t.records[t.header]
	return len(alike) > 0 && !s.areNames(t, alike) && (s.startsLikeData(top) || !s.hasTypedColumn(t, t.header))
}

func (t *trial) firstBelow(column int) Cell {
	for _, rec := range t.records[t.header+1:] {
		if column < rec.extent && hasValue(rec.cells[column]) {
			return rec.cells[column]
		}
	}
	return Cell{}
}

// areNames reports whether the numbers in a header are column names, such as years, although the columns hold numbers too.
func (s *sniffer) areNames(t *trial, numbers []Cell) bool {
	top, rows := t.records[t.header], t.records[t.header+1:]
	if !top.has(0) && !slices.ContainsFunc(rows, func(rec *record) bool { return !rec.has(0) }) {
		isSeries := len(top.cells) == 2 && string(top.cells[1].Text) == "0" // pandas writes an unnamed Series so
		isMatrix := len(rows) > 1 && !slices.ContainsFunc(rows, func(rec *record) bool { return s.isTyped(rec.cells[0]) })
		isOfR := len(rows) > 0 && !slices.ContainsFunc(top.cells, isUnquoted) && slices.ContainsFunc(rows[0].cells, isUnquoted) // R quotes names, but not numbers
		if isSeries || isMatrix || isOfR {
			return true
		}
	}
	hasLabels := namesRows(top.cells[0])
	if hasLabels && !slices.ContainsFunc(numbers, func(c Cell) bool { return !isYear(c) }) {
		return true
	}
	switch first, step := sequence(numbers); {
	case step == 1 && first == 0: // pandas' default column names
		return true
	case step == 1 && first == 1:
		return hasLabels || len(numbers) > 2 && len(rows) > 0 && !slices.ContainsFunc(rows[0].cells, isWholeNumber)
	default:
		return isYear(numbers[0]) && (step == 1 || step > 0 && len(numbers) > 2)
	}
}

// sequence returns the start and step of two or more evenly spaced integers. The step is 0 for anything else.
func sequence(numbers []Cell) (first, step int) {
	if len(numbers) < 2 {
		return 0, 0
	}
	first, _ = strconv.Atoi(string(numbers[0].Text)) // a non-integer fails the comparison below
	second, _ := strconv.Atoi(string(numbers[1].Text))
	for i, c := range numbers {
		if string(c.Text) != strconv.Itoa(first+i*(second-first)) {
			return 0, 0
		}
	}
	return first, second - first
}
