package spelling

import (
	"cmp"
	"fmt"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// signs are what values show of the way that their file is written.
type signs uint32

const (
	decimalPoint signs = 1 << iota
	decimalComma
	pointGroups // points set off thousands
	sawDayFirst
	sawMonthFirst
	dottedDate
	wholeNumber
	sawTrue
	sawFalse
	bareEmpty
	bareValue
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

// Clues gathers what the values of one column of one file show.
type Clues struct {
	// Known is the column's type, if it has one already.
	Known *schema.Type

	guess          scalar.Inferrer
	byMark         [2]scalar.Inferrer // the values that read differently with a decimal point and a decimal comma
	signs          signs
	nulls          nullSet // the usual ones that it holds with no quotes
	quotedNulls    nullSet
	notPairs       truthSet
	values         int64 // that are not null
	typed, untyped int64 // among those looked at

	// The first value that is only words, an error value, a date with a year of two digits, and like 1.23457E+14.
	odd, failed, shortYear, rounded Example
	errorValues                     int64
	firstYear, lastYear             int // that years of two digits are read as
}

// Example is a value that a notice names. Its Text is empty if there is none.
type Example struct {
	File string
	Row  int64
	Text string
}

func (e Example) String() string { return fmt.Sprintf("%.40q in row %d", e.Text, e.Row) }

// Place says which file the values so far are from, and how many rows stand above them.
func (c *Clues) Place(file string, rowsBefore int64) {
	for _, e := range []*Example{&c.odd, &c.failed, &c.shortYear, &c.rounded} {
		if e.Text != "" {
			e.File, e.Row = file, e.Row+rowsBefore
		}
	}
}

func (c *Clues) addYears(first, last int) {
	if first > 0 {
		c.firstYear, c.lastYear = min(cmp.Or(c.firstYear, first), first), max(c.lastYear, last)
	}
}

// Merge takes in the clues from later rows of the column.
func (c *Clues) Merge(later *Clues) {
	c.guess.Merge(&later.guess)
	c.byMark[0].Merge(&later.byMark[0])
	c.byMark[1].Merge(&later.byMark[1])
	c.signs, c.nulls, c.odd = c.signs|later.signs, c.nulls|later.nulls, cmp.Or(c.odd, later.odd)
	c.quotedNulls, c.notPairs = c.quotedNulls|later.quotedNulls, c.notPairs|later.notPairs
	c.values, c.typed, c.untyped = c.values+later.values, c.typed+later.typed, c.untyped+later.untyped
	c.failed, c.shortYear, c.rounded = cmp.Or(c.failed, later.failed), cmp.Or(c.shortYear, later.shortYear), cmp.Or(c.rounded, later.rounded)
	c.errorValues += later.errorValues
	c.addYears(later.firstYear, later.lastYear)
}

// Values returns how many values are not null.
func (c *Clues) Values() int64 { return c.values }

// HasWords reports whether some value is only words.
func (c *Clues) HasWords() bool { return c.odd.Text != "" }

// HasOnlyErrors reports a new column that holds a spreadsheet's error values and nothing else, so that nothing shows it to be text.
func (c *Clues) HasOnlyErrors() bool {
	words := (c.nulls | c.quotedNulls) &^ (emptyText | backslashN)
	return c.Known == nil && c.errorValues > 0 && c.values == 0 && words == 0 && c.signs&errorAsText == 0
}

// Outgrows reports whether a value is too great or too fine for the known type.
func (c *Clues) Outgrows() bool { return c.signs&tooNarrow != 0 }
