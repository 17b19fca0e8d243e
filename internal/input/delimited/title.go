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
func (s *sniffer) findHeader(r *reading) {
	if s.HeaderLine != 0 {
		return
	}
	candidates := r.records[:min(len(r.records), maxTitleRecords)]
	if end := slices.IndexFunc(candidates[1:], s.startsLikeData); end >= 0 {
		candidates = candidates[:end+2]
	}
	best := 0
	for i, rec := range candidates {
		if matches := s.matches(rec); matches > best && (i == 0 || 2*matches > rec.filled && s.mostlyFitsBelow(r, i, true)) {
			r.header, best = i, matches
		}
	}
	if best > 0 {
		if s.mayHideRows(r) {
			r.doubt = s.doubtAbout(r)
		}
		return
	}
	fitting := func(fits func(int) bool) int {
		for i, rec := range candidates {
			if (i == 0 || !s.startsLikeData(rec)) && fits(i) && (!s.isNote(r, i) || !s.hasHeaderBelow(r, i)) {
				return i
			}
		}
		return -1
	}
	header := fitting(func(i int) bool { return s.misfitsBelow(r, i, false) == 0 })
	if header < 0 || !s.mayFollowTitles(r, header) || !s.isSetApart(r, header) { // a faulty row must not hide the header
		header = fitting(func(i int) bool { return s.mostlyFitsBelow(r, i, false) })
	}
	if header < 0 || !s.mayFollowTitles(r, header) {
		header = fitting(func(i int) bool { return s.mostlyFitsBelow(r, i, true) })
	}
	if header > 0 && s.mayFollowTitles(r, header) {
		if r.header = header; !s.isSetApart(r, header) {
			r.doubt = s.doubtAbout(r)
		}
	}
}

// mayHideRows reports that a record above a header with known names might be a row, as after sorting the lines.
func (s *sniffer) mayHideRows(r *reading) bool {
	top := r.records[r.header]
	for i, rec := range r.records[:r.header] {
		isTitle := rec.filled == 1 && (top.filled > 1 || r.header == 1 && top.followsGap)
		if !isTitle && !s.isNote(r, i) && (rec.extent == top.extent || s.startsLikeData(rec)) {
			return true
		}
	}
	return false
}

func (s *sniffer) mostlyFitsBelow(r *reading, header int, allowsShort bool) bool {
	return 2*s.misfitsBelow(r, header, allowsShort) <= len(r.records)-header-1
}

func (s *sniffer) matches(rec *record) (count int) {
	if len(s.Known.Fields) == 0 {
		return 0
	}
	for _, name := range s.namesIn(rec) {
		count += rank(s.known.Find(name) >= 0)
	}
	return count
}

func (s *sniffer) family(c Cell) scalar.Family { return s.observer.Family(c.Text, c.Origin) }

func (s *sniffer) startsLikeData(rec *record) bool {
	isIndexAndYears := !rec.has(0) && !slices.ContainsFunc(rec.cells[1:], func(c Cell) bool { return !isYear(c) }) // as in ,2019,2020
	return rec.filled > 1 && s.family(rec.first()) != scalar.Text && !isIndexAndYears
}

// familyBelow returns the family that all values of a column have below a record.
func (s *sniffer) familyBelow(r *reading, header, column int) (family scalar.Family) {
	const enough = 20
	for _, rec := range r.records[header+1 : min(len(r.records), header+1+enough)] {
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

// hasTypedColumn reports a name above numbers, dates or truths, which is a sure sign of a header.
func (s *sniffer) hasTypedColumn(r *reading, header int) bool {
	for column, c := range r.records[header].cells {
		if hasValue(c) && s.familyBelow(r, header, column) != scalar.Text && s.family(c) == scalar.Text && spelling.IsPlainText(c.Text) {
			return true
		}
	}
	return false
}

// hasOnlyNames reports that a record has no values but words, and years.
func (s *sniffer) hasOnlyNames(rec *record) bool {
	return !slices.ContainsFunc(rec.cells, func(c Cell) bool { return s.family(c) != scalar.Text && !isYear(c) })
}

func isYear(c Cell) bool {
	year, err := strconv.Atoi(string(c.Text))
	return err == nil && year >= 1900 && year < 2100
}

func isLabel(c Cell) bool { return bytes.HasSuffix(spelling.Trim(c.Text), []byte(":")) }

func (r *record) isComment() bool {
	return bytes.HasPrefix(spelling.Trim(r.first().Text), []byte("# "))
}

func (r *record) isPhrase() bool {
	return r.filled == 1 && bytes.IndexByte(spelling.Trim(r.first().Text), ' ') >= 0
}

// isNote reports a record that is no header although the rows may fit it: a comment, a label with its value, or a title.
func (s *sniffer) isNote(r *reading, i int) bool {
	rec := r.records[i]
	precedesGap := i+1 < len(r.records) && r.records[i+1].followsGap
	return rec.isComment() || isLabel(rec.first()) && (rec.filled == 1 || !isLabel(rec.cells[rec.extent-1])) ||
		precedesGap && (rec.isPhrase() || !s.hasOnlyNames(rec) && !s.startsLikeData(rec) && i == 0)
}

func (s *sniffer) hasHeaderBelow(r *reading, note int) bool {
	i := note + 1
	for i < len(r.records) && s.isNote(r, i) {
		i++
	}
	return i < len(r.records)-1 && s.hasOnlyNames(r.records[i]) && (r.records[i].filled > 1 || s.hasTypedColumn(r, i))
}

// mayFollowTitles reports whether a record can be the header, and all those above it no rows.
func (s *sniffer) mayFollowTitles(r *reading, header int) bool {
	top := r.records[header]
	for i, rec := range r.records[:header] {
		if rec.filled >= top.filled && !s.isNote(r, i) {
			return false
		}
	}
	hasRowsOrTitle := header < len(r.records)-1 || top.followsGap && r.records[0].filled == 1
	return header == 0 || hasRowsOrTitle && (s.hasOnlyNames(top) || top.followsGap && s.hasTypedColumn(r, header))
}

// isSetApart reports that there is little doubt about the records above a header.
func (s *sniffer) isSetApart(r *reading, header int) bool {
	const mostTitles = 5
	top, isTyped := r.records[header], s.hasTypedColumn(r, header)
	var titles, tableLike int
	for i, rec := range r.records[:header] {
		isNote, isNarrow := s.isNote(r, i), rec.filled == 1 || 2*rec.filled <= top.filled
		if titles += rank(!isNote); !isNote && !isNarrow {
			tableLike++
		}
		// A phrase may also name one column whose values hold the delimiter, unless they would have been quoted.
		isTitle := rec.isPhrase() && rec.extent == 1 && r.Delimiter == s.Usual && !r.padded
		switch {
		case top.followsGap, isTitle, isNarrow && (isNote || isTyped), isNote && isTyped && !rec.isComment():
		default:
			return false
		}
	}
	return titles <= mostTitles && tableLike <= 1
}

func (s *sniffer) doubtAbout(r *reading) error {
	line := func(rec *record) int64 { return 1 + CountLines(s.text[:rec.start]) }
	return fmt.Errorf("its header is ambiguous: it may be line %d, or line %d with titles above it; settle it with --header %[1]d or --header %[2]d",
		line(r.records[0]), line(r.records[r.header]))
}
