package spelling

import (
	"cmp"
	"fmt"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// signs are what values show of the way that their file is written.
type evidence uint32

const (
	decimalPoint evidence = 1 << iota
	decimalComma
	pointGroups // points set off thousands
	sawDayFirst
	sawMonthFirst
	dottedDate
	wholeNumber
	sawTrue
	sawFalse
	unquotedEmpty
	unquotedValue
	notJustQuoted  // a value other than a plain number or bool in quotes
	quotedWord     // a value in quotes that it does not need
	signedFraction // like +5.2, in a column that is known to be numeric
	notDayFirst    // a date with a year of two digits that cannot have this order
	notMonthFirst
	notYearFirst
	errorAsText  // an error value in quotes, or in a cell or JSON string
	declaredText // a JSON string that could have been written as something else
	tooNarrow    // a value that the known type cannot hold
)

// Profile gathers what the values of one column of one file show.
type Profile struct {
	// Known is the column's type, if it has one already.
	Known *schema.Type

	inferrer       scalar.Inferrer
	byMark         [2]scalar.Inferrer // the values that read differently with a decimal point and a decimal comma
	evidence       evidence
	nulls          nullSet // the usual ones that it holds with no quotes
	quotedNulls    nullSet
	notPairs       boolPairSet
	values         int64 // that are not null
	typed, untyped int64 // among those looked at

	// The first value that is only words, an error value, a date with a year of two digits, and like 1.23457E+14.
	firstText, firstError, shortYear, rounded Example
	errorValues                               int64
	firstYear, lastYear                       int // that years of two digits are read as
}

// Example is a value that a notice names. Its Text is empty if there is none.
type Example struct {
	File string
	Row  int64
	Text string
}

func (e Example) String() string { return fmt.Sprintf("%.40q in row %d", e.Text, e.Row) }

// SetLocation says which file the values so far are from, and how many rows stand above them.
func (p *Profile) SetLocation(file string, rowsBefore int64) {
	for _, e := range []*Example{&p.firstText, &p.firstError, &p.shortYear, &p.rounded} {
		if e.Text != "" {
			e.File, e.Row = file, e.Row+rowsBefore
		}
	}
}

func (p *Profile) addYears(first, last int) {
	if first > 0 {
		p.firstYear, p.lastYear = min(cmp.Or(p.firstYear, first), first), max(p.lastYear, last)
	}
}

// Merge takes in the clues from later rows of the column.
func (p *Profile) Merge(later *Profile) {
	p.inferrer.Merge(&later.inferrer)
	p.byMark[0].Merge(&later.byMark[0])
	p.byMark[1].Merge(&later.byMark[1])
	p.evidence, p.nulls, p.firstText = p.evidence|later.evidence, p.nulls|later.nulls, cmp.Or(p.firstText, later.firstText)
	p.quotedNulls, p.notPairs = p.quotedNulls|later.quotedNulls, p.notPairs|later.notPairs
	p.values, p.typed, p.untyped = p.values+later.values, p.typed+later.typed, p.untyped+later.untyped
	p.firstError, p.shortYear, p.rounded = cmp.Or(p.firstError, later.firstError), cmp.Or(p.shortYear, later.shortYear), cmp.Or(p.rounded, later.rounded)
	p.errorValues += later.errorValues
	p.addYears(later.firstYear, later.lastYear)
}

// Values returns how many values are not null.
func (p *Profile) Values() int64 { return p.values }

// HasText reports whether some value is only words.
func (p *Profile) HasText() bool { return p.firstText.Text != "" }

// HasOnlyErrors reports a new column that holds a spreadsheet's error values and nothing else, so that nothing shows it to be text.
func (p *Profile) HasOnlyErrors() bool {
	words := (p.nulls | p.quotedNulls) &^ (emptyText | backslashN)
	return p.Known == nil && p.errorValues > 0 && p.values == 0 && words == 0 && p.evidence&errorAsText == 0
}

// NeedsWiderType reports whether a value is too great or too fine for the known type.
func (p *Profile) NeedsWiderType() bool { return p.evidence&tooNarrow != 0 }
