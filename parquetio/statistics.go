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
	least, most    []byte // nil until there is a value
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

// compareSigned orders big-endian two's complement numbers of one length.
func compareSigned(a, b []byte) int {
	return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b))
}

// add counts a column's entries and bounds whatever values it holds.
func (s *statistics) add(c *batch.Column) {
	s.addLevels(c)
	s.addValues(c)
}

func (s *statistics) addLevels(c *batch.Column) {
	s.entries += int64(len(c.Def))
	s.nulls += int64(len(c.Def) - batch.Count(c.Def, c.MaxDef))
}

func (s *statistics) addValues(c *batch.Column) {
	switch {
	case c.Values() == 0:
	case c.Width == 0:
		s.addStrings(c)
	case s.isSigned64:
		least, most := int64(math.MaxInt64), int64(math.MinInt64)
		for data := c.Data; len(data) >= 8; data = data[8:] {
			n := int64(binary.LittleEndian.Uint64(data))
			least, most = min(least, n), max(most, n)
		}
		s.addValue(batch.AppendInt(nil, least, 8))
		s.addValue(batch.AppendInt(nil, most, 8))
	case s.kind == schema.Float64:
		s.addFloats(c.Data)
	default:
		for i := range c.Values() {
			s.addValue(c.Value(i))
		}
	}
}

// addStrings compares only those whose first bytes do not show them to be within the bounds.
func (s *statistics) addStrings(c *batch.Column) {
	least, most := batch.Prefix(s.least), batch.Prefix(s.most)
	for _, span := range c.Spans {
		value := c.Data[span.Start:span.End]
		if prefix := batch.Prefix(value); prefix <= least || prefix >= most {
			s.addValue(value)
			least, most = batch.Prefix(s.least), batch.Prefix(s.most)
		}
	}
}

func (s *statistics) addFloats(data []byte) {
	least, most := math.Inf(1), math.Inf(-1)
	for ; len(data) >= 8; data = data[8:] {
		if f := math.Float64frombits(binary.LittleEndian.Uint64(data)); !(f >= least && f <= most) {
			if s.addValue(data[:8]); !math.IsNaN(f) {
				least, most = min(least, f), max(most, f)
			}
		}
	}
}

func (s *statistics) addValue(value []byte) {
	value = value[:min(len(value), maxBoundBytes+1)] // enough to cut a bound from, and a value may have many megabytes
	switch {
	case s.least == nil:
		s.least, s.most = append([]byte{}, value...), append([]byte{}, value...)
	case s.compare(value, s.most) > 0:
		s.most = append(s.most[:0], value...)
	case s.compare(value, s.least) < 0:
		s.least = append(s.least[:0], value...)
	}
}

func (s *statistics) footer() format.Statistics {
	out := format.Statistics{NullCount: s.nulls}
	least, most := s.least, s.most
	switch {
	case least == nil:
	case s.kind.IsFloat():
		least, most = floatBounds(least, most)
	case len(least) > maxBoundBytes || len(most) > maxBoundBytes:
		least, most = shortBounds(least, most, s.kind == schema.String)
	}
	if least != nil && most != nil {
		out.MinValue, out.MaxValue = least, most
	}
	return out
}

// floatBounds gives none with a NaN, which compares least here, and which readers
// order in different ways. A bound of zero must cover both signs.
func floatBounds(least, most []byte) (_, _ []byte) {
	if math.IsNaN(scalar.Float(least)) {
		return nil, nil
	}
	if scalar.Float(least) == 0 {
		least = scalar.AppendFloat(nil, math.Copysign(0, -1), len(least))
	}
	if scalar.Float(most) == 0 {
		most = scalar.AppendFloat(nil, 0, len(most))
	}
	return least, most
}

// shortBounds cuts the bounds of a string column, and raises the upper one to
// stay above all values. Long binary values get no bounds.
func shortBounds(least, most []byte, isString bool) (_, _ []byte) {
	if !isString {
		return nil, nil
	}
	if len(most) <= maxBoundBytes {
		return cutText(least), most
	}
	for most = cutText(most); len(most) > 0; {
		last, size := utf8.DecodeLastRune(most)
		if most = most[:len(most)-size]; utf8.ValidRune(last + 1) {
			return cutText(least), utf8.AppendRune(bytes.Clone(most), last+1)
		}
	}
	return nil, nil
}

func cutText(text []byte) []byte {
	end := min(len(text), maxBoundBytes)
	for end < len(text) && end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return append([]byte{}, text[:end]...)
}
