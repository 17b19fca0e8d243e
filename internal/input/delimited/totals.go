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
	s.terms += rank(amounts[0].Value != 0 && amounts[1].Value != 0)
	for mark, a := range amounts {
		s.all[mark], s.group[mark], s.previous[mark] = s.all[mark]+a.Value, s.group[mark]+a.Value, a.Value
	}
}

// totals holds back the records that may be totals or notes until it is known whether a row follows them.
type totals struct {
	sums            []sums
	rows, groupRows int64
	held            []candidate
	opening         *candidate      // a first row that is labelled as totals
	matching        []NonDataRecord // with the right sums, and a label that a row may have too
	hasTotals       bool            // other totals have had the right sums
	hasTotalRows    bool            // Total is a name or category here
	hasLoneValues   bool            // a row has had only one value
	hasUnlabelled   bool
}

// candidate is a record that may be totals or a note, with what speaks for that.
type candidate struct {
	NonDataRecord
	cells []Cell
	label label

	isForeign  bool // its label is in a column of numbers or dates
	isSetOff   bool // by an empty line, or by having too few values
	isLone     bool
	namesGroup bool

	rows, numbers, matches int // how many rows it would sum, its numbers, and those of them that are sums
	digits                 int // in its numbers, less the zeros at their ends
	terms                  int // the most numbers other than 0 that one of its columns has above it
	hasText                bool
	hasSmall               bool // a number is well below its column's sum
}

func (c *candidate) addsUp() bool { return c.numbers > 0 && c.matches == c.numbers }

// isBeyondChance reports sums that are too long, or of too many rows, for a company named Total to have by chance.
func (c *candidate) isBeyondChance() bool {
	terms := min(c.rows, c.terms)
	return terms > 1 && terms+c.digits >= 6
}

// namesGroup reports a label such as East Total under East.
func namesGroup(label, above []byte) bool {
	return len(above) > 0 && len(label) > len(above) && (bytes.HasPrefix(label, above) || bytes.HasSuffix(label, above))
}

// addRow takes a record that is a row.
func (v *reviewer) addRow(cells []Cell) {
	if v.isFinal {
		v.release(false)
		v.addToSums(cells)
	}
}

func (v *reviewer) addToSums(cells []Cell) {
	t, filled := &v.totals, 0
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

// hold keeps a record of which mayBeNoRow holds, unless it is plainly a row.
func (v *reviewer) hold(r *Rows) bool {
	const mostHeld = 100
	t, at := &v.totals, v.labelAt(r.cells)
	first, rest := r.cells[at], r.cells[at+1:]
	c := candidate{
		NonDataRecord: v.suspect(r, Totals, false), label: v.label(first), isSetOff: v.followsGap || v.isShort(r.cells),
		isLone:    !slices.ContainsFunc(rest, hasValue),
		isForeign: at < len(v.columns) && v.columns[at].family != scalar.Text && v.observer.Family(first.Text, first.Origin) == scalar.Text,
	}
	switch {
	case c.label == remark && (c.isLone || isLabel(first) || isSentence(r.cells[at:])), c.label <= weakTotal && v.isLonePhrase(r.cells, at):
		c.Kind, c.isForeign = Note, c.isForeign && (c.label == remark || !v.columns[at].isText)
	case c.label == remark, c.label == noLabel && (t.hasUnlabelled || !v.mayLackLabel(r.cells)):
		return false
	case c.label == noLabel:
		v.compare(&c, r.cells, 0)
	default:
		c.namesGroup = c.label == weakTotal && namesGroup(first.Text, v.above)
		v.compare(&c, r.cells, at+1)
	}
	if isPlain := !c.isForeign && !c.addsUp() && c.label != sureTotal; c.Kind == Totals && isPlain && (c.label <= weakTotal || c.hasText) {
		t.hasTotalRows = t.hasTotalRows || c.label == plainTotal
		return false
	}
	if len(t.held) == mostHeld {
		v.release(false)
	}
	for _, cell := range r.cells {
		c.cells = append(c.cells, Cell{bytes.Clone(cell.Text), cell.Origin})
	}
	t.held = append(t.held, c)
	return true
}

// compare sets a record's numbers, from some cell on, against the sums of all rows so far or of their last group, whichever suit it better.
func (v *reviewer) compare(c *candidate, cells []Cell, from int) {
	t := &v.totals
	var ofAll, ofGroup int
	for i := from; i < len(t.sums); i++ {
		s := &t.sums[i]
		if i >= len(cells) || saysNothing(cells[i]) || labelOf(cells[i].Text) != noLabel {
			continue
		}
		amounts, ok := spelling.Amounts(cells[i].Text)
		isOfAll, isOfGroup := isSum(amounts, s.all), isSum(amounts, s.group)
		switch {
		case !ok, !isOfAll && !isOfGroup && isSum(amounts, s.previous) && isYear(cells[i]): // it says which row this is
			c.hasText = true
		case isSum(amounts, [2]float64{}) && isOfAll: // zeros prove nothing
		default:
			c.numbers, ofAll, ofGroup = c.numbers+1, ofAll+rank(isOfAll), ofGroup+rank(isOfGroup)
			c.terms = max(c.terms, s.terms)
			c.digits += len(bytes.Trim(bytes.Map(onlyDigit, cells[i].Text), "0"))
			c.hasSmall = c.hasSmall || !isNear(amounts[0].Value, s.all[0]) && !isNear(amounts[1].Value, s.all[1])
		}
	}
	if c.matches, c.rows = ofAll, int(t.rows); ofGroup > ofAll {
		c.matches, c.rows = ofGroup, int(t.groupRows)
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

// release judges the records that are held. atEnd means that no row follows them.
func (v *reviewer) release(atEnd bool) {
	t, followsTable := &v.totals, false
	for i := range t.held {
		c := &t.held[i]
		var isRow bool
		if c.Kind == Note {
			isRow = v.judgeNote(c, atEnd, followsTable)
		} else {
			isRow = v.judgeTotals(c, atEnd)
		}
		if followsTable = !isRow; isRow {
			v.addHeldRow(c)
		} else if c.Kind == Totals {
			for i := range t.sums {
				t.sums[i].group = [2]float64{}
			}
			t.groupRows = 0
		}
	}
	t.held = t.held[:0]
}

func (v *reviewer) addHeldRow(c *candidate) {
	t := &v.totals
	if v.isShort(c.cells) {
		v.settle(NonDataRecord{Line: c.Line, because: v.tooFew(len(c.cells)) + ", and may be no row"})
	}
	if t.rows == 0 && c.label == plainTotal {
		t.opening = new(*c)
	}
	t.hasTotalRows = t.hasTotalRows || c.label == plainTotal
	v.addToSums(c.cells)
}

// judgeNote leaves out a marked note below the last row. A phrase with no mark is at most in doubt.
func (v *reviewer) judgeNote(c *candidate, atEnd, followsTable bool) (isRow bool) {
	isApart, isUnique := c.isForeign || c.isSetOff && !v.hasSetOff || followsTable, !v.totals.hasLoneValues
	switch {
	case c.label == remark && atEnd && v.totals.rows > 0 && isApart:
		c.isCertain = true
	case v.isShort(c.cells):
		c.Kind, c.because = "", v.tooFew(len(c.cells))+", and may be a note, or part of a value with a line end that needs double quotes"
	case c.isForeign, atEnd && isUnique && (isApart || c.label == remark):
	default:
		return true
	}
	v.settle(c.NonDataRecord)
	return false
}

// judgeTotals leaves out a record only if its label and its sums both say so.
func (v *reviewer) judgeTotals(c *candidate, atEnd bool) (isRow bool) {
	t := &v.totals
	isSummary := c.addsUp() && c.rows > 1
	switch {
	case c.label == noLabel:
		if !isSummary || !atEnd || c.rows == 2 && !c.isBeyondChance() || c.hasText {
			return true
		}
	case c.addsUp() && c.isForeign && c.label == weakTotal && c.hasText: // the doubt is in the label
	case c.addsUp() && (c.isForeign || !c.hasText && (c.label == sureTotal || c.label == plainTotal && c.isBeyondChance() && atEnd && !t.hasTotalRows)):
		c.isCertain, t.hasTotals = true, true
	case c.addsUp() && c.namesGroup && !c.hasText: // Colgate Total may cost what Colgate does
		t.matching = append(t.matching, c.NonDataRecord)
		return false
	case c.isForeign, c.label == sureTotal && !c.hasText:
		c.because = ", but its numbers are not the sums of those above"
	case c.hasText:
		if !isSummary || !atEnd || t.hasTotalRows || c.label == weakTotal {
			return true
		}
	case c.label == weakTotal:
		if !isSummary {
			return true
		}
	case c.addsUp() && (isSummary || atEnd || t.hasTotals || len(t.matching) > 0):
		t.matching = append(t.matching, c.NonDataRecord)
		return false
	case c.matches > 0 && c.rows > 1 && !t.hasTotalRows, atEnd && c.rows > 1 && !c.hasSmall && !t.hasTotalRows:
		c.because = ", but its numbers are not all the sums of those above"
	default:
		return true
	}
	v.settle(c.NonDataRecord)
	return false
}

func (v *reviewer) finishTotals() {
	t := &v.totals
	v.release(true)
	for _, s := range t.matching { // one may be chance, but not two
		s.isCertain = (t.hasTotals || len(t.matching) > 1) && !t.hasTotalRows
		v.settle(s)
	}
	if c := t.opening; c != nil && t.rows > 2 {
		for i := range t.sums { // the row is half of sums that include it
			t.sums[i].all = [2]float64{t.sums[i].all[0] / 2, t.sums[i].all[1] / 2}
		}
		c.numbers = 0
		if v.compare(c, c.cells, v.labelAt(c.cells)+1); c.addsUp() {
			v.settle(c.NonDataRecord)
		}
	}
}
