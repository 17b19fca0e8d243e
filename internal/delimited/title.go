package delimited

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"lakefs-mount/internal/scalar"
	"lakefs-mount/internal/spelling"
)

const (
	words  = scalar.Words
	number = scalar.Number

	maxTitleRecords = 100
)

// findHeader tells the header from the titles and notes above it. A wrong choice would lose
// rows, so the first record stays the header unless there are good reasons for another.
func (s *sniffer) findHeader(r *reading) {
	if s.HeaderLine != 0 {
		return
	}
	candidates := r.records[:min(len(r.records), maxTitleRecords)]
	best := 0
	for i, rec := range candidates {
		if matches := s.matches(rec); matches > best && (i == 0 || 2*matches > rec.filled && r.mostlyFitsBelow(i)) {
			r.header, best = i, matches
		}
		if i > 0 && s.startsLikeData(rec) {
			break
		}
	}
	if best > 0 {
		return
	}
	fitting := func(fits func(int) bool) int {
		for i, rec := range candidates {
			if i > 0 && s.startsLikeData(rec) {
				break
			}
			if fits(i) && (!s.isNote(r, i) || !s.hasHeaderBelow(r, i)) {
				return i
			}
		}
		return -1
	}
	header := fitting(func(i int) bool { return r.misfitsBelow(i) == 0 })
	if header < 0 || !s.mayFollowTitles(r, header) { // a faulty row must not hide the header
		header = fitting(r.mostlyFitsBelow)
	}
	if header > 0 && s.mayFollowTitles(r, header) {
		r.header, r.doubt = header, s.doubtAbout(r, header)
	}
}

func (r *reading) mostlyFitsBelow(header int) bool {
	return 2*r.misfitsBelow(header) <= len(r.records)-header-1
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
	return rec.filled > 1 && s.family(rec.first()) != words
}

// familyBelow returns the family that all values of a column have below a record.
func (s *sniffer) familyBelow(r *reading, header, column int) (family scalar.Family) {
	const enough = 20
	for _, rec := range r.records[header+1 : min(len(r.records), header+1+enough)] {
		if column >= rec.extent || !spelling.IsPlainText(spelling.Trim(rec.cells[column].Text)) {
			continue
		}
		next := s.family(rec.cells[column])
		if next == words || family != words && next != family {
			return words
		}
		family = next
	}
	return family
}

// hasTypedColumn reports a name above numbers, dates or truths, which is a sure sign of a header.
func (s *sniffer) hasTypedColumn(r *reading, header int) bool {
	for column, c := range r.records[header].cells {
		if hasValue(c) && s.familyBelow(r, header, column) != words && s.family(c) == words && spelling.IsPlainText(c.Text) {
			return true
		}
	}
	return false
}

// hasOnlyNames reports that a record has no values but words, and years.
func (s *sniffer) hasOnlyNames(rec *record) bool {
	return !slices.ContainsFunc(rec.cells, func(c Cell) bool { return s.family(c) != words && !isYear(c) })
}

func isYear(c Cell) bool {
	year, err := strconv.Atoi(string(c.Text))
	return err == nil && year >= 1900 && year < 2100
}

// isNote reports a record that is no header although the rows may fit it: a comment, a label with its value, or a title.
func (s *sniffer) isNote(r *reading, i int) bool {
	rec := r.records[i]
	first := spelling.Trim(rec.first().Text)
	precedesGap := i+1 < len(r.records) && r.records[i+1].followsGap
	return bytes.HasPrefix(first, []byte("# ")) || bytes.HasSuffix(first, []byte(":")) ||
		precedesGap && (!s.hasOnlyNames(rec) || rec.filled == 1 && bytes.IndexByte(first, ' ') >= 0)
}

func (s *sniffer) hasHeaderBelow(r *reading, note int) bool {
	i := note + 1
	for i < len(r.records) && s.isNote(r, i) {
		i++
	}
	return i < len(r.records) && s.hasOnlyNames(r.records[i]) && s.hasTypedColumn(r, i)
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

// doubtAbout returns why the first record may be the header after all.
func (s *sniffer) doubtAbout(r *reading, header int) error {
	first, top := r.records[0], r.records[header]
	isSetApart := top.followsGap || s.isNote(r, 0) || s.hasTypedColumn(r, header) && 2*first.filled <= top.filled
	isPhrase := first.filled == 1 && bytes.IndexByte(spelling.Trim(first.first().Text), ' ') >= 0
	if isSetApart || isPhrase && !r.padded {
		return nil
	}
	line := func(rec *record) int64 { return 1 + CountLines(s.text[:rec.start]) }
	return fmt.Errorf("its header is ambiguous: it may be line %d, or that may be a title above line %d, which has more values; settle it with --header %[1]d or --header %d",
		line(first), line(top), line(top))
}

// isData reports a header that has the same sorts of values as the rows below it.
func (s *sniffer) isData(r *reading) bool {
	top := r.records[r.header]
	if s.hasTypedColumn(r, r.header) {
		return false
	}
	var typed []Cell
	for column, c := range top.cells {
		if family := s.family(c); family != words {
			if below := s.familyBelow(r, r.header, column); below != family && r.header+1 < len(r.records) {
				return false
			}
			typed = append(typed, c)
		}
	}
	return len(typed) > 0 && !isSequence(typed)
}

// isSequence reports columns that are named by years, or numbered from 0 as pandas does.
func isSequence(names []Cell) bool {
	first, _ := strconv.Atoi(string(names[0].Text)) // anything else fails below
	for i, c := range names {
		if string(c.Text) != strconv.Itoa(first+i) {
			return false
		}
	}
	return len(names) > 1 && (first == 0 || isYear(names[0]))
}
