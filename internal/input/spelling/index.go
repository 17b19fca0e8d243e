package spelling

import "strconv"

// IndexName is that of the column which an unnamed index becomes.
const IndexName = "index"

// FreeName returns a name that is not taken: the one that is wanted, or else that with _2, _3 and so on.
func FreeName(wanted string, isTaken func(string) bool) string {
	name := wanted
	for n := 2; isTaken(name); n++ {
		name = wanted + "_" + strconv.Itoa(n)
	}
	return name
}

// IndexStats sums up the values of an unnamed column, in order.
type IndexStats struct {
	rows, filled int64
	first, last  int64
	years, days  int64 // how many values may be those
	hasJump      bool  // a value is not one more than the one before it
	hasOther     bool  // a value is no whole number from 0 up
}

// RangeIndexStats returns the tally of evenly spaced numbers.
func RangeIndexStats(start, step, rows int64) *IndexStats {
	const enoughRows = 1000 // more than there can be years, or evenly spaced days
	t := new(IndexStats)
	for i := range min(rows, enoughRows) {
		t.Add(start + i*step)
	}
	if rows > enoughRows {
		t.rows, t.filled, t.last = rows, rows, start+(rows-1)*step
		t.hasOther = t.hasOther || t.last < 0
	}
	return t
}

// Add takes a whole number.
func (t *IndexStats) Add(n int64) {
	one := IndexStats{rows: 1, filled: 1, first: n, last: n, hasOther: n < 0}
	if month, day := n/100%100, n%100; isYear(n/10000) && month >= 1 && month <= 12 && day >= 1 && day <= 31 {
		one.days = 1
	} else if isYear(n) {
		one.years = 1
	}
	t.Merge(&one)
}

func isYear(n int64) bool { return n >= 1900 && n <= 2099 }

// AddNull takes a row with no value.
func (t *IndexStats) AddNull() { t.rows++ }

// AddText takes a value as CSV has it.
func (t *IndexStats) AddText(text []byte) {
	if len(text) == 0 {
		t.AddNull()
	} else if n, err := strconv.ParseUint(string(text), 10, 63); err == nil && (text[0] != '0' || len(text) == 1) {
		t.Add(int64(n))
	} else {
		t.Add(-1)
	}
}

// Merge takes the rows that come next.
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
	t.hasJump, t.hasOther = t.hasJump || later.hasJump, t.hasOther || later.hasOther
}

// IsEmpty reports a column with no values.
func (t *IndexStats) IsEmpty() bool { return t.filled == 0 }

// HasOther reports a value that no counter has.
func (t *IndexStats) HasOther() bool { return t.hasOther }

// IsCounter reports pandas' 0, 1, 2 or R's 1, 2, 3.
func (t *IndexStats) IsCounter() bool { return t.IsSlice() && t.first <= 1 }

// IsSlice reports a stretch of a counter, from any start.
func (t *IndexStats) IsSlice() bool { return t.MayBeRowNumbers() && t.filled == t.rows && !t.hasJump }

// MayBeRowNumbers reports whole numbers from 0 up, in any order, unless they are all years, or all days such as 20260403.
func (t *IndexStats) MayBeRowNumbers() bool {
	return !t.hasOther && (t.IsEmpty() || t.years < t.filled && t.days < t.filled)
}

// Example returns one of the numbers.
func (t *IndexStats) Example() string { return strconv.FormatInt(t.last, 10) }
