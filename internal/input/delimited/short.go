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
	previous      int // the values of the last record, if it was short and may be a first piece
	joinable      *NonDataRecord
	hasStandalone bool          // a short row cannot be such a piece
	full          int           // the rows that have all their values
	hasNull       bool          // one of those has an empty last value, so its writer does not leave that out
	endsInText    bool          // the last record was such a row, and its last value may go on in the next line
	last          NonDataRecord // the latest short row
	isApart       bool          // no whole row has come since an empty line
	widths        [2]int        // the least and the most values of a short row
}

// addShort judges the number of a row's values.
func (cl *classifier) addShort(r *Rows) error {
	s, count := &cl.short, len(r.cells)
	if !cl.isShort(r.cells) {
		isNull := r.cells[cl.width-1].isEmpty()
		s.full, s.hasStandalone, s.previous, s.isApart = s.full+1, s.hasStandalone || s.previous > 0, 0, false
		s.hasNull, s.endsInText = s.hasNull || isNull, !isNull && cl.columns[cl.width-1].family == scalar.Text && isUnquoted(r.cells[cl.width-1])
		return nil
	}
	if last := r.text[r.at-1]; last != '\n' && last != '\r' {
		return fmt.Errorf("line %d: %s and no line end, so the file looks cut off; get all of it, end the line if %.20q is whole, or give --skip-lines %s",
			r.Line(), cl.tooFew(count), excerpt(r.cells, cl.Delimiter), cl.skip.with("last"))
	}
	if cl.Short++; cl.Short == 1 {
		cl.FirstShort, s.widths = r.Line(), [2]int{count, count}
	}
	s.widths = [2]int{min(s.widths[0], count), max(s.widths[1], count)}
	if cl.skip.KeepsAll {
		return nil
	}
	if cl.Short == 1 && s.full == 0 && cl.titleLine > 0 {
		return fmt.Errorf("line %d: %s, so the header may be a title; settle it with --header %d or --header %[1]d", r.Line(), cl.tooFew(count), cl.titleLine)
	}
	mayContinueText := s.endsInText && cl.mayContinueText(r.cells)
	s.isApart, s.endsInText = s.isApart || cl.followsGap, false
	if ambiguity := cl.shortRowAmbiguity(r.cells); ambiguity != "" {
		cl.report(NonDataRecord{Line: r.Line(), because: cl.tooFew(count) + ", and " + ambiguity})
		s.previous = 0
		return nil
	}
	s.last = NonDataRecord{Line: r.Line(), because: cl.tooFew(count)}
	// The second piece starts in the middle of a value, so it would hardly start with a number or date that suits the first column.
	switch joined := s.previous + count - 1; {
	case mayContinueText:
		s.endsInText = true
		s.noteBrokenRecord()
	case s.previous == 0 || cl.suitsColumns(r.cells):
		s.hasStandalone, s.previous = s.hasStandalone || s.previous > 0, count
	case joined < cl.width:
		s.previous = joined
	case joined > cl.width:
		s.hasStandalone, s.previous = true, count
	default:
		s.previous = 0
		s.noteBrokenRecord()
	}
	return nil
}

func (s *shortRows) noteBrokenRecord() {
	if s.joinable == nil {
		s.joinable = &NonDataRecord{Line: s.last.Line, because: s.last.because + ", and may be the rest of the line above; if so, put double quotes around the value with the line end"}
	}
}

// mayContinueText reports a short record that reads as more of a text. A number does, as a postal code, if it is unlike the one that starts the row above.
func (cl *classifier) mayContinueText(cells []Cell) bool {
	if cl.suitsColumns(cells) {
		return len(cells) == 1 && len(cells[0].Text) > len(cl.above)+1
	}
	return isUnquoted(cells[0]) && (len(cells) == 1 || isSentence(cells))
}

func (cl *classifier) tooFew(count int) string {
	return fmt.Sprintf("it has %s but the header has %d", english.Plural(count, "value", ""), cl.width)
}

// shortRowAmbiguity says why a short record may be no row, or returns "".
func (cl *classifier) shortRowAmbiguity(cells []Cell) string {
	for _, other := range delimiters {
		count := 0
		for _, c := range cells {
			count += bytes.Count(c.Text, []byte{other}) * oneIf(c.Syntax == spelling.Unquoted)
		}
		if count >= cl.width-1 {
			return fmt.Sprintf("seems to have %q between them; use one delimiter, or name it with --delimiter", other)
		}
	}
	for i, c := range cells {
		if cl.columns[i].family != scalar.Text && !isPlaceholder(c) && bytes.ContainsFunc(c.Text, unicode.IsLetter) && cl.profiler.Family(c.Text, c.Syntax) == scalar.Text {
			return fmt.Sprintf("%.40q is unlike the rest of column %q", c.Text, cl.Names[i])
		}
	}
	switch {
	case cl.hasRowNames:
		return "may lack the row name that the others start with"
	case cl.short.isApart:
		return "follows an empty line, as a note or another table would"
	case len(cells) == 1 && !cl.suitsColumns(cells) && (cells[0].spaces() > cl.columns[0].mostSpaces || cl.columns[0].family != scalar.Text):
		return fmt.Sprintf("%.40q may be a note, or part of a value with a line end that needs double quotes", cells[0].Text)
	}
	return ""
}

// suitsColumns reports a record with a number, date or truth in a column of those.
func (cl *classifier) suitsColumns(cells []Cell) bool {
	for i, c := range cells {
		if family := cl.columns[i].family; family != scalar.Text && cl.profiler.Family(c.Text, c.Syntax) == family {
			return true
		}
	}
	return false
}

// finishShort doubts the pieces of a row, and a short last line, unless the file shows that it leaves values out.
func (cl *classifier) finishShort() {
	const enoughRows = 5 // for the only short one to be hardly the last by chance
	s := &cl.short
	if isEven := s.full == 0 && s.widths[0] == s.widths[1]; s.joinable != nil && !s.hasStandalone && s.previous == 0 && !isEven {
		cl.report(*s.joinable)
	} else if cl.Short == 1 && s.last.Line == cl.lastLine && (s.hasNull || s.full >= enoughRows) {
		s.last.because += ", and is the last line and the only short one, so the file looks cut off"
		cl.report(s.last)
	}
}

// isSentence reports a record in which a space follows a delimiter, as in "Sales, by month".
func isSentence(cells []Cell) bool {
	return slices.ContainsFunc(cells[1:], func(c Cell) bool { return c.Syntax == spelling.Unquoted && bytes.HasPrefix(c.Text, []byte(" ")) })
}
