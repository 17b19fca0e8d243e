package delimited

import (
	"bytes"
	"math"
	"slices"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
)

// sums holds one column's running sums. Each is kept for both decimal marks, as the file's mark is not known yet.
type sums struct {
	all, group [2]float64 // group restarts after each total row
	previous   [2]float64
	terms      int // how many numbers were not 0
	others     int // how many values were not numbers
}

func (s *sums) add(text []byte) {
	const enoughOthers = 1000 // after this many, a column of text or dates is no longer parsed
	if s.terms == 0 && s.others == enoughOthers {
		return
	}
	amounts, ok := spelling.Amounts(text)
	if !ok {
		s.others++
		return
	}
	s.terms += oneIf(amounts[0].Value != 0 && amounts[1].Value != 0)
	for mark, a := range amounts {
		s.all[mark], s.group[mark], s.previous[mark] = s.all[mark]+a.Value, s.group[mark]+a.Value, a.Value
	}
}

// totals is the state of footer detection. It holds back possible total rows and notes until it is known whether a data row follows.
//
// A total row is left out only if its numbers are the sums of the rows above and its label cannot be a name. If the sums may be
// chance, or are only nearly right, the file is refused. An unlabelled record is never left out. In a CSV file over 128 KiB, a
// label that is usually a name, such as "Total fruit", is checked only if the last row or another record is suspicious too.
type totals struct {
	sums            []sums
	rows, groupRows int64
	held            []footer
	opening         *footer         // the first row, if it is labelled as a total
	matching        []NonDataRecord // records with the right sums, but with a label that a data row may have too
	hasTotals       bool            // some record is certainly a total row
	hasTotalRows    bool            // Total is a name or a category in this file
	hasLoneValues   bool            // some row has only one value
	hasUnlabelled   bool
}

// footer is a record that may be a total row or a note, with the evidence for that.
type footer struct {
	NonDataRecord
	cells []Cell
	label label

	isInTypedColumn bool // its label is in a column of numbers or dates
	isSetOff        bool // it follows an empty line, or has too few values
	isLone          bool
	namesGroup      bool

	rows, numbers, matches int // how many rows it would sum, how many numbers it has, and how many of those equal a sum
	digits                 int // the significant digits in its numbers
	terms                  int // the largest sums.terms among the columns of its numbers
	hasText                bool
	hasSmall               bool // a number is well below its column's sum
}

func (f *footer) addsUp() bool { return f.numbers > 0 && f.matches == f.numbers }

// isBeyondChance reports whether the sums have too many digits or terms for a company named Total to match them by chance.
func (f *footer) isBeyondChance() bool {
	terms := min(f.rows, f.terms)
	return terms > 1 && terms+f.digits >= 6
}

// namesGroup reports whether a label extends the first value above it, as East Total does under East.
func namesGroup(label, above []byte) bool {
	return len(above) > 0 && len(label) > len(above) && (bytes.HasPrefix(label, above) || bytes.HasSuffix(label, above))
}

func (cl *classifier) addToSums(cells []Cell) {
	t, filled := &cl.totals, 0
	t.rows, t.groupRows = t.rows+1, t.groupRows+1
	for i, c := range cells[:min(len(cells), len(t.sums))] {
		if hasValue(c) {
			filled++
			t.sums[i].add(c.Text)
		}
	}
	t.hasLoneValues, t.hasUnlabelled = t.hasLoneValues || filled == 1, t.hasUnlabelled || cells[0].isEmpty()
}

// holdFooter holds back a record for which mayBeNonData is true. It returns false if the record is clearly a data row.
func (cl *classifier) holdFooter(r *Rows) bool {
	const mostHeld = 100
	t, at := &cl.totals, cl.labelAt(r.cells)
	first, rest := r.cells[at], r.cells[at+1:]
	f := footer{
		NonDataRecord: cl.describe(r, Totals, false), label: cl.label(first), isSetOff: cl.followsGap || cl.isShort(r.cells),
		isLone:          !slices.ContainsFunc(rest, hasValue),
		isInTypedColumn: at < len(cl.columns) && cl.columns[at].family != scalar.Text && cl.profiler.Family(first.Text, first.Syntax) == scalar.Text,
	}
	switch {
	case f.label == noteLabel && (f.isLone || endsWithColon(first) || isSentence(r.cells[at:])), f.label <= weakTotal && cl.isLonePhrase(r.cells, at):
		f.Kind, f.isInTypedColumn = Note, f.isInTypedColumn && (f.label == noteLabel || !cl.columns[at].isText)
	case f.label == noteLabel, f.label == noLabel && (t.hasUnlabelled || !cl.mayLackLabel(r.cells)):
		return false
	case f.label == noLabel:
		cl.compareWithSums(&f, r.cells, 0)
	default:
		f.namesGroup = f.label == weakTotal && namesGroup(first.Text, cl.above)
		cl.compareWithSums(&f, r.cells, at+1)
	}
	if isPlain := !f.isInTypedColumn && !f.addsUp() && f.label != certainTotal; f.Kind == Totals && isPlain && (f.label <= weakTotal || f.hasText) {
		t.hasTotalRows = t.hasTotalRows || f.label == plainTotal
		return false
	}
	if len(t.held) == mostHeld {
		cl.classifyHeld(false)
	}
	for _, cell := range r.cells {
		f.cells = append(f.cells, Cell{bytes.Clone(cell.Text), cell.Syntax})
	}
	t.held = append(t.held, f)
	return true
}

// compareWithSums compares the numbers in cells[from:] with the sums of all rows so far and of
// the last group. It stores the better match in the footer.
func (cl *classifier) compareWithSums(f *footer, cells []Cell, from int) {
	t := &cl.totals
	var ofAll, ofGroup int
	for i := from; i < len(t.sums); i++ {
		s := &t.sums[i]
		if i >= len(cells) || isPlaceholder(cells[i]) || labelOf(cells[i].Text) != noLabel {
			continue
		}
		amounts, ok := spelling.Amounts(cells[i].Text)
		isOfAll, isOfGroup := isSum(amounts, s.all), isSum(amounts, s.group)
		switch {
		case !ok, !isOfAll && !isOfGroup && isSum(amounts, s.previous) && isYear(cells[i]): // text, or a year that identifies the row
			f.hasText = true
		case isSum(amounts, [2]float64{}) && isOfAll: // zeros prove nothing
		default:
			f.numbers, ofAll, ofGroup = f.numbers+1, ofAll+oneIf(isOfAll), ofGroup+oneIf(isOfGroup)
			f.terms = max(f.terms, s.terms)
			digits := slices.DeleteFunc(bytes.Clone(cells[i].Text), isNotDigit)
			f.digits += len(bytes.Trim(digits, "0"))
			f.hasSmall = f.hasSmall || !isNear(amounts[0].Value, s.all[0]) && !isNear(amounts[1].Value, s.all[1])
		}
	}
	if f.matches, f.rows = ofAll, int(t.rows); ofGroup > ofAll {
		f.matches, f.rows = ofGroup, int(t.groupRows)
	}
}

// isNear reports whether a number is large enough to be the total of a list that is rounded or shows only its largest items.
func isNear(number, sum float64) bool { return math.Abs(number) >= 0.9*math.Abs(sum) }

// isSum reports whether an amount equals a sum under either decimal mark, allowing for rounding of the total and a few of its terms.
func isSum(amounts [2]spelling.Amount, sum [2]float64) bool {
	const floatError, roundings = 1e-11, 3
	for mark, a := range amounts {
		if math.Abs(a.Value-sum[mark]) <= floatError*math.Abs(sum[mark])+min(roundings*a.Rounding, math.Abs(sum[mark])/1000) {
			return true
		}
	}
	return false
}

// classifyHeld classifies the held records. atEnd means that no data row follows them.
func (cl *classifier) classifyHeld(atEnd bool) {
	t, followsTable := &cl.totals, false
	for i := range t.held {
		c := &t.held[i]
		var isRow bool
		if c.Kind == Note {
			isRow = cl.classifyNote(c, atEnd, followsTable)
		} else {
			isRow = cl.classifyTotals(c, atEnd)
		}
		if followsTable = !isRow; isRow {
			cl.addHeldRow(c)
		} else if c.Kind == Totals {
			for i := range t.sums {
				t.sums[i].group = [2]float64{}
			}
			t.groupRows = 0
		}
	}
	t.held = t.held[:0]
}

func (cl *classifier) addHeldRow(f *footer) {
	t := &cl.totals
	if cl.isShort(f.cells) {
		cl.report(NonDataRecord{Line: f.Line, because: cl.tooFew(len(f.cells)) + ", and may be no row"})
	}
	if t.rows == 0 && f.label == plainTotal {
		t.opening = new(*f)
	}
	t.hasTotalRows = t.hasTotalRows || f.label == plainTotal
	cl.addToSums(f.cells)
}

// classifyNote leaves out a labelled note below the last row. An unlabelled phrase is either a row or ambiguous.
func (cl *classifier) classifyNote(f *footer, atEnd, followsTable bool) (isRow bool) {
	isApart, isUnique := f.isInTypedColumn || f.isSetOff && !cl.hasSetOff || followsTable, !cl.totals.hasLoneValues
	switch {
	case f.label == noteLabel && atEnd && cl.totals.rows > 0 && isApart:
		f.isCertain = true
	case cl.isShort(f.cells):
		f.Kind, f.because = "", cl.tooFew(len(f.cells))+", and may be a note, or part of a value with a line end that needs double quotes"
	case f.isInTypedColumn, atEnd && isUnique && (isApart || f.label == noteLabel):
	default:
		return true
	}
	cl.report(f.NonDataRecord)
	return false
}

// classifyTotals leaves out a record only if both its label and its sums show that it is a total row.
func (cl *classifier) classifyTotals(f *footer, atEnd bool) (isRow bool) {
	t := &cl.totals
	isSummary := f.addsUp() && f.rows > 1
	switch {
	case f.label == noLabel:
		if !isSummary || !atEnd || f.rows == 2 && !f.isBeyondChance() || f.hasText {
			return true
		}
	case f.addsUp() && f.isInTypedColumn && f.label == weakTotal && f.hasText: // ambiguous, as the label may be a name
	case f.addsUp() && (f.isInTypedColumn || !f.hasText && (f.label == certainTotal || f.label == plainTotal && f.isBeyondChance() && atEnd && !t.hasTotalRows)):
		f.isCertain, t.hasTotals = true, true
	case f.addsUp() && f.namesGroup && !f.hasText: // Colgate Total may cost what Colgate does
		t.matching = append(t.matching, f.NonDataRecord)
		return false
	case f.isInTypedColumn, f.label == certainTotal && !f.hasText:
		f.because = ", but its numbers are not the sums of those above"
	case f.hasText:
		if !isSummary || !atEnd || t.hasTotalRows || f.label == weakTotal {
			return true
		}
	case f.label == weakTotal:
		if !isSummary {
			return true
		}
	case f.addsUp() && (isSummary || atEnd || t.hasTotals || len(t.matching) > 0):
		t.matching = append(t.matching, f.NonDataRecord)
		return false
	case f.matches > 0 && f.rows > 1 && !t.hasTotalRows, atEnd && f.rows > 1 && !f.hasSmall && !t.hasTotalRows:
		f.because = ", but its numbers are not all the sums of those above"
	default:
		return true
	}
	cl.report(f.NonDataRecord)
	return false
}

func (cl *classifier) finishTotals() {
	t := &cl.totals
	cl.classifyHeld(true)
	for _, s := range t.matching { // one match may be chance, but two are not
		s.isCertain = (t.hasTotals || len(t.matching) > 1) && !t.hasTotalRows
		cl.report(s)
	}
	if c := t.opening; c != nil && t.rows > 2 {
		for i := range t.sums { // the sums include the opening row, so a true total is half of them
			t.sums[i].all = [2]float64{t.sums[i].all[0] / 2, t.sums[i].all[1] / 2}
		}
		c.numbers = 0
		if cl.compareWithSums(c, c.cells, cl.labelAt(c.cells)+1); c.addsUp() {
			cl.report(c.NonDataRecord)
		}
	}
}
