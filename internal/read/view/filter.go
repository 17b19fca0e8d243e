package view

import (
	"bytes"
	"slices"
)

// Filter tests the columns of a row. SQL and the Go API both translate their conditions to it, and a scan skips the files and
// row groups whose bounds cannot pass it. Its zero value, an And of nothing, passes every row.
//
// As in SQL, a null passes neither a comparison nor its negation, and NaN is equal to itself and above all other floats.
type Filter struct {
	// A test of one column passes the rows that compare with Keys as Passes says.
	Passes Outcomes
	Column int      // a position in the projection's layout
	Keys   [][]byte // sort keys in the column's type, ascending; a key may fall between two of the type's values

	// Any other filter has no Passes, and combines some terms.
	IsOr  bool
	Terms []Filter
}

// Outcomes is a set of the results of comparing a column with some values.
type Outcomes uint8

// The outcomes. A value that is not among those given is Less if it is below them all, and otherwise Greater.
const (
	Less Outcomes = 1 << iota
	Equal
	Greater
	Null
	NotNull = Less | Equal | Greater
)

// AllOf returns a filter for the rows that pass all of some filters.
func AllOf(terms ...Filter) Filter { return combine(false, terms) }

// AnyOf returns a filter for the rows that pass any of some filters.
func AnyOf(terms ...Filter) Filter { return combine(true, terms) }

func combine(isOr bool, terms []Filter) Filter {
	if len(terms) == 1 {
		return terms[0]
	}
	return Filter{IsOr: isOr, Terms: terms}
}

// holds combines the results of the tests of single columns, given the outcomes that each may have.
func (f *Filter) holds(outcomesOf func(test *Filter) Outcomes) bool {
	if f.Passes != 0 {
		return f.Passes&outcomesOf(f) != 0
	}
	for i := range f.Terms {
		if f.Terms[i].holds(outcomesOf) == f.IsOr {
			return f.IsOr
		}
	}
	return !f.IsOr
}

// testedColumns returns the column of each test of one column.
func (f *Filter) testedColumns() (columns []int) {
	if f.Passes != 0 {
		return []int{f.Column}
	}
	for i := range f.Terms {
		columns = append(columns, f.Terms[i].testedColumns()...)
	}
	return columns
}

// passesAll reports whether the filter holds even if all its tests fail.
func (f *Filter) passesAll() bool { return f.holds(func(*Filter) Outcomes { return 0 }) }

// compare returns the outcome of a value's sort key, and how many of the test's keys are below it.
func (f *Filter) compare(key []byte) (_ Outcomes, below int) {
	switch below, found := slices.BinarySearchFunc(f.Keys, key, bytes.Compare); {
	case found:
		return Equal, below
	case below == 0:
		return Less, below
	default:
		return Greater, below
	}
}

// outcomesWithin returns all the outcomes that rows within some bounds may have.
func (f *Filter) outcomesWithin(b Bounds) (possible Outcomes) {
	if b.HasNulls {
		possible = Null
	}
	if !b.HasValues {
		return possible
	} else if b.Lower == nil {
		return possible | NotNull
	}
	least, belowLeast := f.compare(b.Lower)
	most, belowMost := f.compare(b.Upper)
	if belowLeast != belowMost { // a key lies within the bounds, and other values may follow it
		possible |= Equal | Greater
	}
	return possible | least | most
}
