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

// shortRows tracks the records that have fewer values than the header. Such a record is a row that omits
// trailing nulls, unless it may be something else: the end of a truncated file, a piece of a record broken by an
// unquoted line end, or a note. In those cases the file is refused.
type shortRows struct {
	previous      int // the number of values in the previous record, if it was short and may be a first piece
	joinable      *NonDataRecord
	hasStandalone bool          // some short row cannot be a piece of a broken record
	full          int           // the number of full rows, which have all their values
	hasNull       bool          // a full row ends in an empty value, so the file's writer does not omit those
	endsInText    bool          // the previous record was a full row whose last value may continue on the next line
	last          NonDataRecord // the latest short row
	isApart       bool          // there has been no full row since an empty line
	widths        [2]int        // the fewest and the most values in a short row
}

// addShort records whether a row is short, and reports a short row that may be something else.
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
	// A second piece starts in the middle of a value, so it is unlikely to start with a number or date that suits the first column.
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

// mayContinueText reports whether a short record may continue the text value above it. A lone number may, as a
// postal code does, if it is much longer than the number that starts the row above.
func (cl *classifier) mayContinueText(cells []Cell) bool {
	if cl.suitsColumns(cells) {
		return len(cells) == 1 && len(cells[0].Text) > len(cl.above)+1
	}
	return isUnquoted(cells[0]) && (len(cells) == 1 || isSentence(cells))
}

func (cl *classifier) tooFew(count int) string {
	return fmt.Sprintf("it has %s but the header has %d", english.Plural(count, "value", ""), cl.width)
}

// shortRowAmbiguity says why a short record may not be a data row, or returns "".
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

// suitsColumns reports whether a record has a number, date or boolean in a column of that family.
func (cl *classifier) suitsColumns(cells []Cell) bool {
	for i, c := range cells {
		if family := cl.columns[i].family; family != scalar.Text && cl.profiler.Family(c.Text, c.Syntax) == family {
			return true
		}
	}
	return false
}

// finishShort reports a broken record, or a short last line, as ambiguous, unless the file shows that it omits trailing values.
func (cl *classifier) finishShort() {
	const enoughRows = 5 // with this many full rows, the only short row is unlikely to be the last by chance
	s := &cl.short
	if isEven := s.full == 0 && s.widths[0] == s.widths[1]; s.joinable != nil && !s.hasStandalone && s.previous == 0 && !isEven {
		cl.report(*s.joinable)
	} else if cl.Short == 1 && s.last.Line == cl.lastLine && (s.hasNull || s.full >= enoughRows) {
		s.last.because += ", and is the last line and the only short one, so the file looks cut off"
		cl.report(s.last)
	}
}

// isSentence reports whether a space follows a delimiter in the record, as in "Sales, by month".
func isSentence(cells []Cell) bool {
	return slices.ContainsFunc(cells[1:], func(c Cell) bool { return c.Syntax == spelling.Unquoted && bytes.HasPrefix(c.Text, []byte(" ")) })
}
