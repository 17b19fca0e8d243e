package parquetio

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"unicode/utf8"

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
	isSigned64     bool
	entries, nulls int64
	lower, upper   []byte // nil until there is a value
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
		s.isSigned64 = width == 8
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
	s.addLevels(c)
	s.addValues(c)
}

func (s *statistics) addLevels(c *batch.Column) {
	s.entries += int64(len(c.Def))
	s.nulls += int64(countNulls(c))
}

func (s *statistics) addValues(c *batch.Column) {
	switch {
	case c.Values() == 0:
	case c.Width == 0:
		s.addStrings(c)
	case s.isSigned64:
		lower, upper := int64(math.MaxInt64), int64(math.MinInt64)
		for data := c.Data; len(data) >= 8; data = data[8:] {
			n := int64(binary.LittleEndian.Uint64(data))
			lower, upper = min(lower, n), max(upper, n)
		}
		s.addValue(batch.AppendInt(nil, lower, 8))
		s.addValue(batch.AppendInt(nil, upper, 8))
	case s.kind == schema.Float64:
		s.addFloats(c.Data)
	default:
		for i := range c.Values() {
			s.addValue(c.Value(i))
		}
	}
}

// addStrings widens the bounds. It compares a string in full only if its first eight bytes may be outside them.
func (s *statistics) addStrings(c *batch.Column) {
	lower, upper := batch.Prefix(s.lower), batch.Prefix(s.upper)
	for _, span := range c.Spans {
		value := c.Data[span.Start:span.End]
		if prefix := batch.Prefix(value); prefix <= lower || prefix >= upper {
			s.addValue(value)
			lower, upper = batch.Prefix(s.lower), batch.Prefix(s.upper)
		}
	}
}

func (s *statistics) addFloats(data []byte) {
	lower, upper := math.Inf(1), math.Inf(-1)
	for ; len(data) >= 8; data = data[8:] {
		if f := math.Float64frombits(binary.LittleEndian.Uint64(data)); !(f >= lower && f <= upper) {
			if s.addValue(data[:8]); !math.IsNaN(f) {
				lower, upper = min(lower, f), max(upper, f)
			}
		}
	}
}

func (s *statistics) addValue(value []byte) {
	value = value[:min(len(value), maxBoundBytes+1)] // a value may have many megabytes, and a bound needs only this much
	switch {
	case s.lower == nil:
		s.lower, s.upper = append([]byte{}, value...), append([]byte{}, value...)
	case s.compare(value, s.upper) > 0:
		s.upper = append(s.upper[:0], value...)
	case s.compare(value, s.lower) < 0:
		s.lower = append(s.lower[:0], value...)
	}
}

func (s *statistics) footer() format.Statistics {
	out := format.Statistics{NullCount: s.nulls}
	lower, upper := s.lower, s.upper
	switch {
	case lower == nil:
	case s.kind.IsFloat():
		lower, upper = floatBounds(lower, upper)
	case s.kind == schema.String:
		lower, upper = cutText(lower), shortUpperBound(upper)
	case len(lower) > maxBoundBytes || len(upper) > maxBoundBytes: // long binary values get no bounds
		return out
	}
	if lower != nil && upper != nil {
		out.MinValue, out.MaxValue = lower, upper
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
