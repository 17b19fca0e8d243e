package spelling

import (
	"cmp"
	"fmt"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// evidence is a set of facts that a column's values show about the file's conventions.
type evidence uint32

const (
	decimalPoint evidence = 1 << iota
	decimalComma
	pointGroups // points separate thousands
	sawDayFirst
	sawMonthFirst
	dottedDate
	wholeNumber
	sawTrue
	sawFalse
	unquotedEmpty
	unquotedValue
	notJustQuoted  // some value is not just a plain number or boolean in quotes
	quotedWord     // a value has quotes that it does not need
	signedFraction // like +5.2, in a column that is known to be numeric
	notDayFirst    // some date with a two-digit year is invalid in this order; likewise the next two
	notMonthFirst
	notYearFirst
	errorAsText  // an error value in quotes, or in a cell or JSON string
	declaredText // a JSON string whose value JSON could have written as another type
	tooNarrow    // a value that the known type cannot hold
)

// Profile summarises the values of one column of one file, for type inference and for detecting the file's conventions.
type Profile struct {
	// Known is the column's type, if the table or --schema gives one.
	Known *schema.Type

	inferrer       scalar.Inferrer
	byMark         [2]scalar.Inferrer // for values that differ under a decimal point and a decimal comma
	evidence       evidence
	nulls          nullSet // the common nulls that occur without quotes
	quotedNulls    nullSet
	notPairs       boolPairSet
	Values         int64 // how many values are not null
	typed, untyped int64 // how many of the parsed values had a type, and how many were text

	// The first example of each of these: plain text, an error value, a date with a two-digit year, and an id rounded like 1.23457E+14.
	firstText, firstError, shortYear, rounded Example
	errorValues                               int64
	firstYear, lastYear                       int // the range of the years that two-digit years are read as
}

// Example is a value that a notice quotes. Text is empty if there is none.
type Example struct {
	File string
	Row  int64
	Text string
}

func (e Example) String() string { return fmt.Sprintf("%.40q in row %d", e.Text, e.Row) }

// SetLocation adds the file's name and the number of preceding rows to the examples of a block's profile.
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

// Merge adds the profile of later rows of the same column.
func (p *Profile) Merge(later *Profile) {
	p.inferrer.Merge(&later.inferrer)
	p.byMark[0].Merge(&later.byMark[0])
	p.byMark[1].Merge(&later.byMark[1])
	p.evidence, p.nulls, p.firstText = p.evidence|later.evidence, p.nulls|later.nulls, cmp.Or(p.firstText, later.firstText)
	p.quotedNulls, p.notPairs = p.quotedNulls|later.quotedNulls, p.notPairs|later.notPairs
	p.Values, p.typed, p.untyped = p.Values+later.Values, p.typed+later.typed, p.untyped+later.untyped
	p.firstError, p.shortYear, p.rounded = cmp.Or(p.firstError, later.firstError), cmp.Or(p.shortYear, later.shortYear), cmp.Or(p.rounded, later.rounded)
	p.errorValues += later.errorValues
	p.addYears(later.firstYear, later.lastYear)
}

// HasText reports whether some value can only be text.
func (p *Profile) HasText() bool { return p.firstText.Text != "" }

// HasOnlyErrors reports whether a new column holds nothing but a spreadsheet's error values, so that nothing shows it to be text.
func (p *Profile) HasOnlyErrors() bool {
	words := (p.nulls | p.quotedNulls) &^ (emptyText | backslashN)
	return p.Known == nil && p.errorValues > 0 && p.Values == 0 && words == 0 && p.evidence&errorAsText == 0
}

// NeedsWiderType reports whether some value exceeds the range or the precision of the known type.
func (p *Profile) NeedsWiderType() bool { return p.evidence&tooNarrow != 0 }
