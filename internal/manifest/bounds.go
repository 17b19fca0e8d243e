package manifest

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// Bounds records what the top-level scalar columns of a data file hold, so that a scan can skip the file without opening it.
// It covers every row in the object, deleted or not. It is empty for a file that an older release wrote.
//
// Bounds stay encoded in memory, since a version may have many files and a filter asks for few columns. The encoding is in
// docs/reference/format.md.
type Bounds []byte

// ColumnBounds says what one column of a file holds.
type ColumnBounds struct {
	Nulls     int64
	HasValues bool
	// Lower and Upper are sort keys, which no value is outside. Both are nil if they are unknown, as they are if a value is NaN.
	Lower, Upper []byte
	// Type is the column's type in the file, if it has values. A timestamp that has any zone has UTC.
	Type schema.Type
}

const (
	// maxBoundedColumns is how many columns of a file get bounds. Iceberg has the same default.
	maxBoundedColumns = 100
	// A bound of text keeps boundTailBytes beyond the prefix that both bounds share, up to maxBoundBytes in all.
	boundTailBytes, maxBoundBytes = 16, 64
)

// boundKinds numbers the kinds of type in Bounds. A column without values has Null.
var boundKinds = [...]schema.Kind{
	schema.Null, schema.Bool, schema.Int8, schema.Int16, schema.Int32, schema.Int64, schema.Uint8, schema.Uint16, schema.Uint32, schema.Uint64,
	schema.Float16, schema.Float32, schema.Float64, schema.String, schema.JSON, schema.UUID, schema.Date,
	schema.Decimal, schema.Binary, schema.Time, schema.Timestamp, schema.Duration,
}

// firstWithParameters is the number of the first kind that has parameters.
const firstWithParameters = 17

// BoundsOf returns the bounds of a file with a schema, given those of each leaf in the file's footer.
func BoundsOf(s schema.Schema, footer func(leaf int, t *schema.Type) parquetio.Bounds) Bounds {
	var lastID int32
	for i := range s.Fields {
		lastID = max(lastID, s.Fields[i].ID)
	}
	encoded := binary.AppendUvarint(nil, uint64(lastID))
	var column []byte
	for i, leaf, bounded := 0, 0, 0; i < len(s.Fields) && bounded < maxBoundedColumns; i++ {
		f := &s.Fields[i]
		if f.Type.Kind.IsNested() {
			leaf += len(parquetio.LeafFields(nil, s.Fields[i:i+1]))
			continue
		}
		column = appendColumn(column[:0], &f.Type, footer(leaf, &f.Type))
		encoded = append(binary.AppendUvarint(binary.AppendUvarint(encoded, uint64(f.ID)), uint64(len(column))), column...)
		leaf, bounded = leaf+1, bounded+1
	}
	return slices.Clone(encoded) // without spare capacity, as a load holds the bounds of all its files
}

func appendColumn(dst []byte, t *schema.Type, b parquetio.Bounds) []byte {
	if dst = binary.AppendUvarint(dst, uint64(b.Nulls)); !b.HasValues {
		return append(dst, 0)
	}
	dst = appendType(dst, t)
	lower, upper := b.Min, b.Max
	if scalar.IsBytes(t.Kind) && lower != nil {
		lower, upper = shorten(lower, upper, t.Kind == schema.String)
	}
	if upper == nil || t.Kind == schema.JSON { // one json value has many spellings, so no filter compares them
		return dst
	}
	keyOf := scalar.NewKeyEncoder(t)
	if dst = keyOf(dst, lower); !bytes.Equal(lower, upper) {
		dst = keyOf(dst, upper)
	}
	return dst
}

func appendType(dst []byte, t *schema.Type) []byte {
	kind := slices.Index(boundKinds[:], t.Kind)
	if dst = append(dst, byte(kind)); kind < firstWithParameters {
		return dst
	}
	first, second := t.Precision+t.Length, t.Scale
	for unit := t.Unit; unit > 1; unit /= 10 {
		first++
	}
	if t.Zone != "" {
		second = 1
	}
	return append(binary.AppendUvarint(dst, uint64(first)), byte(second))
}

// shorten cuts long bounds of text or bytes. It raises the upper bound to stay above all values, or returns nil for it
// if that is impossible. The bounds of text remain UTF-8.
func shorten(lower, upper []byte, isText bool) (_, _ []byte) {
	shared := 0
	for shared < min(len(lower), len(upper)) && lower[shared] == upper[shared] {
		shared++
	}
	cut := func(bound []byte) []byte {
		end := min(len(bound), shared+boundTailBytes, maxBoundBytes)
		for isText && 0 < end && end < len(bound) && !utf8.RuneStart(bound[end]) {
			end--
		}
		return bound[:end]
	}
	if prefix := cut(upper); len(prefix) < len(upper) {
		upper = scalar.AfterPrefix(prefix, isText)
	}
	return cut(lower), upper
}

// Column returns the bounds of a top-level scalar column by its field id, if they are recorded. A column that
// was added after the file was written has no values, and its Nulls are Uncounted.
func (b Bounds) Column(id int32) (c ColumnBounds, found bool) {
	lastID, rest, isSound := cutNumber(b)
	if isSound && uint64(id) > lastID {
		return ColumnBounds{Nulls: Uncounted}, true
	}
	for isSound {
		var listed, size uint64
		listed, rest, _ = cutNumber(rest)
		if size, rest, isSound = cutNumber(rest); !isSound || size > uint64(len(rest)) {
			break
		} else if listed == uint64(id) {
			return c, c.decode(rest[:size])
		}
		rest = rest[size:]
	}
	return c, false
}

func (c *ColumnBounds) decode(encoded []byte) (isSound bool) {
	nulls, rest, _ := cutNumber(encoded)
	kind, rest, isSound := cutNumber(rest)
	if !isSound || kind >= uint64(len(boundKinds)) {
		return false
	}
	c.Nulls, c.HasValues, c.Type.Kind = int64(nulls), kind != 0, boundKinds[kind]
	if kind >= firstWithParameters {
		var first, second uint64
		first, rest, _ = cutNumber(rest)
		if second, rest, isSound = cutNumber(rest); !isSound {
			return false
		}
		c.setParameters(int(first), int(second))
	}
	if len(rest) == 0 {
		return true
	}
	size := scalar.KeySize(rest)
	if size == 0 {
		return false
	}
	if c.Lower, c.Upper = rest[:size], rest[size:]; size == len(rest) {
		c.Upper = c.Lower
	}
	return scalar.KeySize(c.Upper) == len(c.Upper)
}

func (c *ColumnBounds) setParameters(first, second int) {
	switch t := &c.Type; t.Kind {
	case schema.Decimal:
		t.Precision, t.Scale = first, second
	case schema.Binary:
		t.Length = first
	default:
		if t.Unit = schema.Unit(math.Pow10(first)); second != 0 {
			t.Zone = "UTC"
		}
	}
}

// cutNumber splits off a varint. If there is none, rest is empty, so the next call fails too.
func cutNumber(data []byte) (n uint64, rest []byte, found bool) {
	n, size := binary.Uvarint(data)
	if size <= 0 {
		return 0, nil, false
	}
	return n, data[size:], true
}
