package delimited

import (
	"bytes"
	"fmt"
	"slices"
	"unicode"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
)

// shortRows tells rows that leave out their last values from the pieces of a record that an unquoted line end has broken.
type shortRows struct {
	previous   int // the values of the last record, if it was short and may be a first piece
	joinable   *NonDataRecord
	hasLoners  bool          // a short row cannot be such a piece
	full       int           // the rows that have all their values
	hasNull    bool          // one of those has an empty last value, so its writer does not leave that out
	endsInText bool          // the last record was such a row, and its last value may go on in the next line
	last       NonDataRecord // the latest short row
	isApart    bool          // no whole row has come since an empty line
	widths     [2]int        // the least and the most values of a short row
}

// addShort judges the number of a row's values.
func (v *reviewer) addShort(r *Rows) error {
	s, count := &v.short, len(r.cells)
	if !v.isShort(r.cells) {
		isNull := r.cells[v.width-1].isEmpty()
		s.full, s.hasLoners, s.previous, s.isApart = s.full+1, s.hasLoners || s.previous > 0, 0, false
		s.hasNull, s.endsInText = s.hasNull || isNull, !isNull && v.columns[v.width-1].family == scalar.Text && isBare(r.cells[v.width-1])
		return nil
	}
	if last := r.text[r.at-1]; last != '\n' && last != '\r' {
		return fmt.Errorf("line %d: %s and no line end, so the file looks cut off; get all of it, end the line if %.20q is whole, or give --skip-lines %s",
			r.Line(), v.tooFew(count), excerpt(r.cells, v.Delimiter), v.skip.with("last"))
	}
	if v.Short++; v.Short == 1 {
		v.FirstShort, s.widths = r.Line(), [2]int{count, count}
	}
	s.widths = [2]int{min(s.widths[0], count), max(s.widths[1], count)}
	if v.skip.KeepsAll {
		return nil
	}
	if v.Short == 1 && s.full == 0 && v.titleLine > 0 {
		return fmt.Errorf("line %d: %s, so the header may be a title; settle it with --header %d or --header %[1]d", r.Line(), v.tooFew(count), v.titleLine)
	}
	mayGoOn := s.endsInText && v.mayGoOn(r.cells)
	s.isApart, s.endsInText = s.isApart || v.followsGap, false
	if doubt := v.doubtOfShort(r.cells); doubt != "" {
		v.settle(NonDataRecord{Line: r.Line(), because: v.tooFew(count) + ", and " + doubt})
		s.previous = 0
		return nil
	}
	s.last = NonDataRecord{Line: r.Line(), because: v.tooFew(count)}
	// The second piece starts in the middle of a value, so it would hardly start with a number or date that suits the first column.
	switch joined := s.previous + count - 1; {
	case mayGoOn:
		s.endsInText = true
		s.doubtPiece()
	case s.previous == 0 || v.suitsColumns(r.cells):
		s.hasLoners, s.previous = s.hasLoners || s.previous > 0, count
	case joined < v.width:
		s.previous = joined
	case joined > v.width:
		s.hasLoners, s.previous = true, count
	default:
		s.previous = 0
		s.doubtPiece()
	}
	return nil
}

func (s *shortRows) doubtPiece() {
	if s.joinable == nil {
		s.joinable = &NonDataRecord{Line: s.last.Line, because: s.last.because + ", and may be the rest of the line above; if so, put double quotes around the value with the line end"}
	}
}

// mayGoOn reports a short record that reads as more of a text. A number does, as a postal code, if it is unlike the one that starts the row above.
func (v *reviewer) mayGoOn(cells []Cell) bool {
	if v.suitsColumns(cells) {
		return len(cells) == 1 && len(cells[0].Text) > len(v.above)+1
	}
	return isBare(cells[0]) && (len(cells) == 1 || isSentence(cells))
}

func (v *reviewer) tooFew(count int) string {
	return fmt.Sprintf("it has %s but the header has %d", english.Plural(count, "value", ""), v.width)
}

// doubtOfShort says why a short record may be no row, or returns "".
func (v *reviewer) doubtOfShort(cells []Cell) string {
	for _, other := range delimiters {
		count := 0
		for _, c := range cells {
			count += bytes.Count(c.Text, []byte{other}) * rank(c.Origin == spelling.Bare)
		}
		if count >= v.width-1 {
			return fmt.Sprintf("seems to have %q between them; use one delimiter, or name it with --delimiter", other)
		}
	}
	for i, c := range cells {
		if v.columns[i].family != scalar.Text && !saysNothing(c) && bytes.ContainsFunc(c.Text, unicode.IsLetter) && v.observer.Family(c.Text, c.Origin) == scalar.Text {
			return fmt.Sprintf("%.40q is unlike the rest of column %q", c.Text, v.Names[i])
		}
	}
	switch {
	case v.hasRowNames:
		return "may lack the row name that the others start with"
	case v.short.isApart:
		return "follows an empty line, as a note or another table would"
	case len(cells) == 1 && !v.suitsColumns(cells) && (cells[0].spaces() > v.columns[0].mostSpaces || v.columns[0].family != scalar.Text):
		return fmt.Sprintf("%.40q may be a note, or part of a value with a line end that needs double quotes", cells[0].Text)
	}
	return ""
}

// suitsColumns reports a record with a number, date or truth in a column of those.
func (v *reviewer) suitsColumns(cells []Cell) bool {
	for i, c := range cells {
		if family := v.columns[i].family; family != scalar.Text && v.observer.Family(c.Text, c.Origin) == family {
			return true
		}
	}
	return false
}

// finishShort doubts the pieces of a row, and a short last line, unless the file shows that it leaves values out.
func (v *reviewer) finishShort() {
	const enoughRows = 5 // for the only short one to be hardly the last by chance
	s := &v.short
	if isEven := s.full == 0 && s.widths[0] == s.widths[1]; s.joinable != nil && !s.hasLoners && s.previous == 0 && !isEven {
		v.settle(*s.joinable)
	} else if v.Short == 1 && s.last.Line == v.lastLine && (s.hasNull || s.full >= enoughRows) {
		s.last.because += ", and is the last line and the only short one, so the file looks cut off"
		v.settle(s.last)
	}
}

// isSentence reports a record in which a space follows a delimiter, as in "Sales, by month".
func isSentence(cells []Cell) bool {
	return slices.ContainsFunc(cells[1:], func(c Cell) bool { return c.Origin == spelling.Bare && bytes.HasPrefix(c.Text, []byte(" ")) })
}
