package spelling

import (
	"cmp"

	"lakefs-mount/internal/scalar"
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
	notJustQuoted // a value other than a plain number or bool in quotes
	notCode       // a value other than two capital letters
	declaredText  // a JSON string that could have been written as something else
	tooNarrow     // a value that the known type cannot hold
)

// Clues gathers what the values of one column of one file show.
type Clues struct {
	// Known is the column's type, if it has one already.
	Known *schema.Type

	guess          scalar.Guess
	byMark         [2]scalar.Guess // the values that read differently with a decimal point and a decimal comma
	signs          signs
	nulls          nullSet // the usual ones that it holds with no quotes
	quotedNulls    nullSet
	notPairs       truthSet
	values         int64  // that are not null
	typed, untyped int64  // among those looked at
	odd            string // the first untyped value
}

// Merge takes in the clues from later rows of the column.
func (c *Clues) Merge(later *Clues) {
	c.guess.Merge(&later.guess)
	c.byMark[0].Merge(&later.byMark[0])
	c.byMark[1].Merge(&later.byMark[1])
	c.signs, c.nulls, c.odd = c.signs|later.signs, c.nulls|later.nulls, cmp.Or(c.odd, later.odd)
	c.quotedNulls, c.notPairs = c.quotedNulls|later.quotedNulls, c.notPairs|later.notPairs
	c.values, c.typed, c.untyped = c.values+later.values, c.typed+later.typed, c.untyped+later.untyped
}

// Values returns how many values are not null.
func (c *Clues) Values() int64 { return c.values }

// LooksTyped reports that most values are more than words, and the format does not say that they are strings.
func (c *Clues) LooksTyped() bool { return 2*c.typed > c.values && c.signs&declaredText == 0 }

// Odd returns the first value that is only words, or "".
func (c *Clues) Odd() string { return c.odd }

// Outgrows reports whether a value is too great or too fine for the known type.
func (c *Clues) Outgrows() bool { return c.signs&tooNarrow != 0 }
