package parquetio

import (
	"bytes"
	"cmp"
	"math"
	"unicode/utf8"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// maxBoundBytes keeps long strings out of the footer.
const maxBoundBytes = 128

// statistics gathers the bounds and null count of a chunk, which readers use to skip it.
type statistics struct {
	kind           schema.Kind
	compare        func(a, b []byte) int
	isSigned       bool // the values are signed integers of four or eight bytes
	entries, nulls int64
	lower, upper   []byte // nil until there is a value
	shape          shape
	rows           rowLengths
}

func newStatistics(t *schema.Type) *statistics {
	s, width := &statistics{kind: t.Kind, compare: bytes.Compare}, batch.Width(t)
	switch bits, signed := t.Kind.IntegerBits(); {
	case bits > 0 && !signed:
		s.compare = func(a, b []byte) int { return cmp.Compare(batch.Uint(a), batch.Uint(b)) }
	case t.Kind.IsFloat():
		s.compare = func(a, b []byte) int { return cmp.Compare(scalar.Float(a), scalar.Float(b)) }
	case t.Kind == schema.Decimal && width > 8:
		s.compare = compareSigned
	case bits > 0 || t.Unit != 0 || t.Kind == schema.Date || t.Kind == schema.Decimal:
		s.compare = func(a, b []byte) int { return cmp.Compare(batch.Int(a), batch.Int(b)) }
		s.isSigned = true
	}
	return s
}

// Order returns the comparison by which a type's bounds are chosen. It puts NaN first.
func Order(t *schema.Type) func(a, b []byte) int { return newStatistics(t).compare }

// compareSigned orders big-endian two's complement numbers of one length.
func compareSigned(a, b []byte) int {
	return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b))
}

// add counts a column's entries and nulls, and widens the bounds to cover its values.
func (s *statistics) add(c *batch.Column) {
	first := s.entries
	s.addLevels(c)
	s.addValues(c, func(value int) int64 { return first + int64(value) })
}

func (s *statistics) addLevels(c *batch.Column) {
	s.entries += int64(len(c.Def))
	s.nulls += int64(countNulls(c))
	s.rows.add(c.Rep)
}

// addValues widens the bounds to cover some values. rowOf returns a row that has a value. Its answer matters only if the
// chunk turns out to be flat and without nulls.
func (s *statistics) addValues(c *batch.Column, rowOf func(value int) int64) {
	var least, greatest int
	switch {
	case c.Values() == 0:
		return
	case c.Width == 0:
		least, greatest = s.scanStrings(c)
	case s.isSigned && c.Width == 8:
		least, greatest = extremeIntegers(unsafecast.Slice[int64](c.Data))
	case s.isSigned:
		least, greatest = extremeIntegers(unsafecast.Slice[int32](c.Data))
	case s.kind == schema.Float64:
		least, greatest = extremeFloats(unsafecast.Slice[float64](c.Data))
	default:
		for i := range c.Values() {
			if s.compare(c.Value(i), c.Value(greatest)) > 0 {
				greatest = i
			} else if s.compare(c.Value(i), c.Value(least)) < 0 {
				least = i
			}
		}
	}
	// A value may have many megabytes, and a bound needs only its start.
	start := func(i int) []byte { return c.Value(i)[:min(len(c.Value(i)), maxBoundBytes+1)] }
	if s.lower == nil || s.compare(start(least), s.lower) < 0 {
		s.lower, s.shape.leastRow = append([]byte{}, start(least)...), rowOf(least)
	}
	if s.upper == nil || s.compare(start(greatest), s.upper) > 0 {
		s.upper, s.shape.greatestRow = append([]byte{}, start(greatest)...), rowOf(greatest)
	}
}

// scanStrings notes the strings' lengths, and finds the least and the greatest. It compares a string in full only if its
// first eight bytes leave the order open.
func (s *statistics) scanStrings(c *batch.Column) (least, greatest int) {
	lower, upper := batch.Prefix(c.Value(0)), batch.Prefix(c.Value(0))
	shortest, longest := uint32(math.MaxUint32), uint32(0)
	for i, span := range c.Spans {
		value := c.Data[span.Start:span.End]
		shortest, longest = min(shortest, span.End-span.Start), max(longest, span.End-span.Start)
		if prefix := batch.Prefix(value); prefix >= upper && bytes.Compare(value, c.Value(greatest)) > 0 {
			greatest, upper = i, prefix
		} else if prefix <= lower && bytes.Compare(value, c.Value(least)) < 0 {
			least, lower = i, prefix
		}
	}
	if s.lower == nil || int64(shortest) < s.shape.shortest {
		s.shape.shortest = int64(shortest)
	}
	s.shape.longest = max(s.shape.longest, int64(longest))
	return least, greatest
}

// extremeIntegers relies on its branches being predictable: a new extreme is rare, or else the numbers are sorted.
func extremeIntegers[T int32 | int64](numbers []T) (least, greatest int) {
	lower, upper := numbers[0], numbers[0]
	for i, n := range numbers {
		if n > upper {
			greatest, upper = i, n
		} else if n < lower {
			least, lower = i, n
		}
	}
	return least, greatest
}

// extremeFloats returns a NaN, if there is any, as the least.
func extremeFloats(numbers []float64) (least, greatest int) {
	lower, upper := numbers[0], numbers[0]
	for i, n := range numbers {
		switch {
		case n >= lower && n <= upper:
		case n > upper:
			greatest, upper = i, n
		case n < lower:
			least, lower = i, n
		default:
			return i, i
		}
	}
	return least, greatest
}

// footer returns the statistics. A bound is marked exact only if it is a value of the chunk, bit for bit.
func (s *statistics) footer() format.Statistics {
	out := format.Statistics{NullCount: s.nulls}
	lower, upper := s.lower, s.upper
	switch {
	case lower == nil:
	case s.kind.IsFloat():
		lower, upper = floatBounds(lower, upper)
	case s.kind == schema.String:
		lower, upper = cutText(lower), shortUpperBound(upper)
	case s.kind == schema.UUID && crossSign(lower, upper):
		return out
	case len(lower) > maxBoundBytes || len(upper) > maxBoundBytes: // long binary values get no bounds
		return out
	}
	if lower != nil && upper != nil {
		out.MinValue, out.MaxValue = lower, upper
		out.IsMinValueExact, out.IsMaxValueExact = thrift.New(bytes.Equal(lower, s.lower)), thrift.New(bytes.Equal(upper, s.upper))
	}
	return out
}

// floatBounds returns no bounds if there is a NaN, because readers order NaN in different ways. Here NaN sorts first. A bound
// of zero must cover both signs.
func floatBounds(lower, upper []byte) (_, _ []byte) {
	if math.IsNaN(scalar.Float(lower)) {
		return nil, nil
	}
	if scalar.Float(lower) == 0 {
		lower = scalar.AppendFloat(nil, math.Copysign(0, -1), len(lower))
	}
	if scalar.Float(upper) == 0 {
		upper = scalar.AppendFloat(nil, 0, len(upper))
	}
	return lower, upper
}

// shortUpperBound truncates a long string, and raises it to stay above all values. It returns nil if no character can be raised.
func shortUpperBound(upper []byte) []byte {
	if len(upper) <= maxBoundBytes {
		return upper
	}
	for upper = cutText(upper); len(upper) > 0; {
		last, size := utf8.DecodeLastRune(upper)
		if upper = upper[:len(upper)-size]; utf8.ValidRune(last + 1) {
			return utf8.AppendRune(upper, last+1)
		}
	}
	return nil
}

func cutText(text []byte) []byte {
	end := min(len(text), maxBoundBytes)
	for end < len(text) && end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return append([]byte{}, text[:end]...)
}
