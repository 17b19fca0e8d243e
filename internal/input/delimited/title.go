package delimited

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
)

const maxTitleRecords = 100

// findHeader tells the header from the titles and notes above it. A wrong choice would lose
// rows, so the first record stays the header unless there are good reasons for another.
func (s *sniffer) findHeader(t *trial) {
	if s.HeaderLine != 0 {
		return
	}
	candidates := t.records[:min(len(t.records), maxTitleRecords)]
	if end := slices.IndexFunc(candidates[1:], s.startsLikeData); end >= 0 {
		candidates = candidates[:end+2]
	}
	best := 0
	for i, rec := range candidates {
		if matches := s.matches(rec); matches > best && (i == 0 || 2*matches > rec.filled && s.mostlyFitsBelow(t, i, true)) {
			t.header, best = i, matches
		}
	}
	if best > 0 {
		if s.mayHideRows(t) {
			t.ambiguity = s.headerAmbiguity(t)
		}
		return
	}
	fitting := func(fits func(int) bool) int {
		for i, rec := range candidates {
			if (i == 0 || !s.startsLikeData(rec)) && fits(i) && (!s.isNote(t, i) || !s.hasHeaderBelow(t, i)) {
				return i
			}
		}
		return -1
	}
	header := fitting(func(i int) bool { return s.mismatchesBelow(t, i, false) == 0 })
	if header < 0 || !s.mayFollowTitles(t, header) || !s.isSetApart(t, header) { // one malformed row must not hide the header
		header = fitting(func(i int) bool { return s.mostlyFitsBelow(t, i, false) })
	}
	if header < 0 || !s.mayFollowTitles(t, header) {
		header = fitting(func(i int) bool { return s.mostlyFitsBelow(t, i, true) })
	}
	if header > 0 && s.mayFollowTitles(t, header) {
		if t.header = header; !s.isSetApart(t, header) {
			t.ambiguity = s.headerAmbiguity(t)
		}
	}
}

// mayHideRows reports whether a record above a header of known names might be a data row, as when the file's lines were sorted.
func (s *sniffer) mayHideRows(t *trial) bool {
	top := t.records[t.header]
	for i, rec := range t.records[:t.header] {
		isTitle := rec.filled == 1 && (top.filled > 1 || t.header == 1 && top.followsGap)
		if !isTitle && !s.isNote(t, i) && (rec.extent == top.extent || s.startsLikeData(rec)) {
			return true
		}
	}
	return false
}

func (s *sniffer) mostlyFitsBelow(t *trial, header int, allowsShort bool) bool {
	return 2*s.mismatchesBelow(t, header, allowsShort) <= len(t.records)-header-1
}

func (s *sniffer) matches(rec *record) (count int) {
	if len(s.Known.Fields) == 0 {
		return 0
	}
	for _, name := range s.namesIn(rec) {
		count += oneIf(s.known.Find(name) >= 0)
	}
	return count
}

func (s *sniffer) family(c Cell) scalar.Family { return s.profiler.Family(c.Text, c.Syntax) }

func (s *sniffer) startsLikeData(rec *record) bool {
	isIndexAndYears := !rec.has(0) && !slices.ContainsFunc(rec.cells[1:], func(c Cell) bool { return !isYear(c) }) // as in ,2019,2020
	return rec.filled > 1 && s.isTyped(rec.first()) && !isIndexAndYears
}

// familyBelow returns the type family that a column's first values below a record share, or scalar.Text if they differ.
func (s *sniffer) familyBelow(t *trial, header, column int) (family scalar.Family) {
	const enough = 20
	for _, rec := range t.records[header+1 : min(len(t.records), header+1+enough)] {
		if column >= rec.extent || !spelling.IsPlainText(spelling.Trim(rec.cells[column].Text)) {
			continue
		}
		next := s.family(rec.cells[column])
		if next == scalar.Text || family != scalar.Text && next != family {
			return scalar.Text
		}
		family = next
	}
	return family
}

// hasTypedColumn reports whether a record has a word above a column of numbers, dates or booleans, which is a sure sign of a header.
func (s *sniffer) hasTypedColumn(t *trial, header int) bool {
	for column, c := range t.records[header].cells {
		if hasValue(c) && s.familyBelow(t, header, column) != scalar.Text && s.family(c) == scalar.Text && spelling.IsPlainText(c.Text) {
			return true
		}
	}
	return false
}

// hasOnlyNames reports whether all of a record's values are text or years.
func (s *sniffer) hasOnlyNames(rec *record) bool {
	return !slices.ContainsFunc(rec.cells, func(c Cell) bool { return s.isTyped(c) && !isYear(c) })
}

func isYear(c Cell) bool {
	year, err := strconv.Atoi(string(c.Text))
	return err == nil && year >= 1900 && year < 2100
}

func endsWithColon(c Cell) bool { return bytes.HasSuffix(spelling.Trim(c.Text), []byte(":")) }

func (r *record) isComment() bool {
	return bytes.HasPrefix(spelling.Trim(r.first().Text), []byte("# "))
}

func (r *record) isPhrase() bool {
	return r.filled == 1 && bytes.IndexByte(spelling.Trim(r.first().Text), ' ') >= 0
}

// isNote reports whether a record is a comment, a label with its value, or a title, and so not a header even if the rows fit it.
func (s *sniffer) isNote(t *trial, i int) bool {
	rec := t.records[i]
	precedesGap := i+1 < len(t.records) && t.records[i+1].followsGap
	return rec.isComment() || endsWithColon(rec.first()) && (rec.filled == 1 || !endsWithColon(rec.cells[rec.extent-1])) ||
		precedesGap && (rec.isPhrase() || !s.hasOnlyNames(rec) && !s.startsLikeData(rec) && i == 0)
}

func (s *sniffer) hasHeaderBelow(t *trial, note int) bool {
	i := note + 1
	for i < len(t.records) && s.isNote(t, i) {
		i++
	}
	return i < len(t.records)-1 && s.hasOnlyNames(t.records[i]) && (t.records[i].filled > 1 || s.hasTypedColumn(t, i))
}

// mayFollowTitles reports whether a record can be the header, with all the records above it as titles or notes.
func (s *sniffer) mayFollowTitles(t *trial, header int) bool {
	top := t.records[header]
	for i, rec := range t.records[:header] {
		if rec.filled >= top.filled && !s.isNote(t, i) {
			return false
		}
	}
	hasRowsOrTitle := header < len(t.records)-1 || top.followsGap && t.records[0].filled == 1
	return header == 0 || hasRowsOrTitle && (s.hasOnlyNames(top) || top.followsGap && s.hasTypedColumn(t, header))
}

// isSetApart reports whether the records above a header are clearly not part of the table.
func (s *sniffer) isSetApart(t *trial, header int) bool {
	const mostTitles = 5
	top, isTyped := t.records[header], s.hasTypedColumn(t, header)
	var titles, tableLike int
	for i, rec := range t.records[:header] {
		isNote, isNarrow := s.isNote(t, i), rec.filled == 1 || 2*rec.filled <= top.filled
		if titles += oneIf(!isNote); !isNote && !isNarrow {
			tableLike++
		}
		// A lone phrase could also name a single column whose values hold the delimiter, unless those values would have been quoted.
		isTitle := rec.isPhrase() && rec.extent == 1 && t.Delimiter == s.DefaultDelimiter && !t.padded
		switch {
		case top.followsGap, isTitle, isNarrow && (isNote || isTyped), isNote && isTyped && !rec.isComment():
		default:
			return false
		}
	}
	return titles <= mostTitles && tableLike <= 1
}

func (s *sniffer) headerAmbiguity(t *trial) error {
	return fmt.Errorf("its header is ambiguous: it may be line %d, or line %d with titles above it; settle it with --header %[1]d or --header %[2]d",
		s.lineOf(t.records[0]), s.lineOf(t.records[t.header]))
}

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
		if rec.has(column) {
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
		// R quotes names, but not numbers.
		isOfR := len(rows) > 0 && !slices.ContainsFunc(top.cells, isUnquoted) && slices.ContainsFunc(rows[0].cells, isUnquoted)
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
