package spelling

import "strconv"

// IndexName is the column name given to a data frame's unnamed index.
const IndexName = "index"

// FreeName returns wanted, with a suffix _2, _3 and so on if that name is taken.
func FreeName(wanted string, isTaken func(string) bool) string {
	name := wanted
	for n := 2; isTaken(name); n++ {
		name = wanted + "_" + strconv.Itoa(n)
	}
	return name
}

// IndexStats summarises the unnamed index of a pandas or R data frame, in any file format, to tell a row counter from data.
//
// A plain row counter is left out, and an index of anything but whole numbers becomes a column. Other whole
// numbers may be ids, or a counter after filtering or sorting. A new table keeps them. A table with no column
// for them leaves them out, unless they are years or dates.
type IndexStats struct {
	rows, filled int64
	first, last  int64
	years, days  int64 // how many values look like 2026, and like 20260403
	hasJump      bool  // some value is not its predecessor plus one
	HasOther     bool  // some value is not a non-negative integer
}

// RangeIndexStats returns the statistics of a pandas RangeIndex.
func RangeIndexStats(start, step, rows int64) *IndexStats {
	const enoughRows = 1000 // no range of years or of evenly spaced dates is this long
	t := new(IndexStats)
	for i := range min(rows, enoughRows) {
		t.Add(start + i*step)
	}
	if rows > enoughRows {
		t.rows, t.filled, t.last = rows, rows, start+(rows-1)*step
		t.HasOther = t.HasOther || t.last < 0
	}
	return t
}

// Add adds the next value.
func (t *IndexStats) Add(n int64) {
	one := IndexStats{rows: 1, filled: 1, first: n, last: n, HasOther: n < 0}
	if month, day := n/100%100, n%100; isYear(n/10000) && month >= 1 && month <= 12 && day >= 1 && day <= 31 {
		one.days = 1
	} else if isYear(n) {
		one.years = 1
	}
	t.Merge(&one)
}

func isYear(n int64) bool { return n >= 1900 && n <= 2099 }

// AddNull adds a row with no value.
func (t *IndexStats) AddNull() { t.rows++ }

// AddText adds the next value, as a CSV cell holds it.
func (t *IndexStats) AddText(text []byte) {
	if len(text) == 0 {
		t.AddNull()
	} else if n, err := strconv.ParseUint(string(text), 10, 63); err == nil && (text[0] != '0' || len(text) == 1) {
		t.Add(int64(n))
	} else {
		t.Add(-1)
	}
}

// Merge adds the statistics of the rows that follow.
func (t *IndexStats) Merge(later *IndexStats) {
	t.rows += later.rows
	if later.filled == 0 {
		return
	}
	if t.filled == 0 {
		t.first = later.first
	} else if later.first != t.last+1 {
		t.hasJump = true
	}
	t.filled, t.years, t.days, t.last = t.filled+later.filled, t.years+later.years, t.days+later.days, later.last
	t.hasJump, t.HasOther = t.hasJump || later.hasJump, t.HasOther || later.HasOther
}

// IsEmpty reports whether the index has no values.
func (t *IndexStats) IsEmpty() bool { return t.filled == 0 }

// IsCounter reports whether the index is pandas' 0, 1, 2 or R's 1, 2, 3.
func (t *IndexStats) IsCounter() bool { return t.IsSlice() && t.first <= 1 }

// IsSlice reports whether the index is a run of consecutive row numbers, with any start.
func (t *IndexStats) IsSlice() bool { return t.MayBeRowNumbers() && t.filled == t.rows && !t.hasJump }

// MayBeRowNumbers reports whether the values are non-negative integers in any order, and not all years or all dates like 20260403.
func (t *IndexStats) MayBeRowNumbers() bool {
	return !t.HasOther && (t.IsEmpty() || t.years < t.filled && t.days < t.filled)
}

// Example returns one of the values, for a message.
func (t *IndexStats) Example() string { return strconv.FormatInt(t.last, 10) }
