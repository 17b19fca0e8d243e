package delimited

import (
	"bytes"
	"math"
	"slices"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/input/spelling"
)

// sums is what the rows so far have in one column. Each number is kept for either decimal mark, as the file's is not known yet.
type sums struct {
	all, group [2]float64 // a group starts after a row of totals
	previous   [2]float64
	terms      int // numbers other than 0
	others     int // values that are no numbers
}

func (s *sums) add(text []byte) {
	const enoughOthers = 1000 // to give up on a column of words or dates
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

// totals holds back the records that may be totals or notes until it is known whether a row follows them.
type totals struct {
	sums            []sums
	rows, groupRows int64
	held            []footer
	opening         *footer         // a first row that is labelled as totals
	matching        []NonDataRecord // with the right sums, and a label that a row may have too
	hasTotals       bool            // other totals have had the right sums
	hasTotalRows    bool            // Total is a name or category here
	hasLoneValues   bool            // a row has had only one value
	hasUnlabelled   bool
}

// footer is a record that may be totals or a note, with what speaks for that.
type footer struct {
	NonDataRecord
	cells []Cell
	label label

	isInTypedColumn bool // its label is in a column of numbers or dates
	isSetOff        bool // by an empty line, or by having too few values
	isLone          bool
	namesGroup      bool

	rows, numbers, matches int // how many rows it would sum, its numbers, and those of them that are sums
	digits                 int // in its numbers, less the zeros at their ends
	terms                  int // the most numbers other than 0 that one of its columns has above it
	hasText                bool
	hasSmall               bool // a number is well below its column's sum
}

func (f *footer) addsUp() bool { return f.numbers > 0 && f.matches == f.numbers }

// isBeyondChance reports sums that are too long, or of too many rows, for a company named Total to have by chance.
func (f *footer) isBeyondChance() bool {
	terms := min(f.rows, f.terms)
	return terms > 1 && terms+f.digits >= 6
}

// namesGroup reports a label such as East Total under East.
func namesGroup(label, above []byte) bool {
	return len(above) > 0 && len(label) > len(above) && (bytes.HasPrefix(label, above) || bytes.HasSuffix(label, above))
}

// addRow takes a record that is a row.
func (cl *classifier) addRow(cells []Cell) {
	if cl.isFinal {
		cl.classifyHeld(false)
		cl.addToSums(cells)
	}
}

func (cl *classifier) addToSums(cells []Cell) {
	t, filled := &cl.totals, 0
	t.rows, t.groupRows = t.rows+1, t.groupRows+1
	for i, c := range cells[:min(len(cells), len(t.sums))] {
		if c.isEmpty() {
			continue
		}
		filled++
		t.sums[i].add(c.Text)
	}
	t.hasLoneValues, t.hasUnlabelled = t.hasLoneValues || filled == 1, t.hasUnlabelled || cells[0].isEmpty()
}

// holdFooter keeps a record of which mayBeNonData holds, unless it is plainly a row.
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

// compareWithSums sets a record's numbers, from some cell on, against the sums of all rows so far or of their last group, whichever suit it better.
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
		case !ok, !isOfAll && !isOfGroup && isSum(amounts, s.previous) && isYear(cells[i]): // it says which row this is
			f.hasText = true
		case isSum(amounts, [2]float64{}) && isOfAll: // zeros prove nothing
		default:
			f.numbers, ofAll, ofGroup = f.numbers+1, ofAll+oneIf(isOfAll), ofGroup+oneIf(isOfGroup)
			f.terms = max(f.terms, s.terms)
			f.digits += len(bytes.Trim(bytes.Map(onlyDigit, cells[i].Text), "0"))
			f.hasSmall = f.hasSmall || !isNear(amounts[0].Value, s.all[0]) && !isNear(amounts[1].Value, s.all[1])
		}
	}
	if f.matches, f.rows = ofAll, int(t.rows); ofGroup > ofAll {
		f.matches, f.rows = ofGroup, int(t.groupRows)
	}
}

func onlyDigit(r rune) rune {
	if r < '0' || r > '9' {
		return -1
	}
	return r
}

// isNear reports a number that may be the total of a list which is rounded, or has only the largest items.
func isNear(number, sum float64) bool { return math.Abs(number) >= 0.9*math.Abs(sum) }

// isSum allows for the rounding of the total and of a few of its parts.
func isSum(amounts [2]spelling.Amount, sum [2]float64) bool {
	const floatError, roundings = 1e-11, 3
	for mark, a := range amounts {
		if math.Abs(a.Value-sum[mark]) <= floatError*math.Abs(sum[mark])+min(roundings*a.Rounding, math.Abs(sum[mark])/1000) {
			return true
		}
	}
	return false
}

// classifyHeld judges the records that are held. atEnd means that no row follows them.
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

// classifyNote leaves out a marked note below the last row. A phrase with no mark is at most in doubt.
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

// classifyTotals leaves out a record only if its label and its sums both say so.
func (cl *classifier) classifyTotals(f *footer, atEnd bool) (isRow bool) {
	t := &cl.totals
	isSummary := f.addsUp() && f.rows > 1
	switch {
	case f.label == noLabel:
		if !isSummary || !atEnd || f.rows == 2 && !f.isBeyondChance() || f.hasText {
			return true
		}
	case f.addsUp() && f.isInTypedColumn && f.label == weakTotal && f.hasText: // the doubt is in the label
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
	for _, s := range t.matching { // one may be chance, but not two
		s.isCertain = (t.hasTotals || len(t.matching) > 1) && !t.hasTotalRows
		cl.report(s)
	}
	if c := t.opening; c != nil && t.rows > 2 {
		for i := range t.sums { // the row is half of sums that include it
			t.sums[i].all = [2]float64{t.sums[i].all[0] / 2, t.sums[i].all[1] / 2}
		}
		c.numbers = 0
		if cl.compareWithSums(c, c.cells, cl.labelAt(c.cells)+1); c.addsUp() {
			cl.report(c.NonDataRecord)
		}
	}
}
