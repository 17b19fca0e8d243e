package spec

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/parquetio"
)

// Encode returns the binary single value, as bounds and partitions have it, of a value of the type Own in the layout of package batch.
// The result is never nil, and shares no memory with value.
func (t Type) Encode(value []byte) []byte {
	single := append([]byte{}, value...)
	if t.Kind != Decimal {
		return single
	}
	if len(single) <= 8 {
		slices.Reverse(single)
	}
	return shortestDecimal(single)
}

// shortestDecimal drops the bytes of a big-endian number that only repeat its sign.
func shortestDecimal(number []byte) []byte {
	for len(number) > 1 && number[0] == byte(int8(number[1])>>7) {
		number = number[1:]
	}
	return number
}

// Decode is the inverse of Encode. It also takes a value that was written before the field was promoted to this type. The result may
// share memory with single. The bound of a string or a binary may be cut short, and so may that of a fixed, which is then an error.
func (t Type) Decode(single []byte) ([]byte, error) {
	own, isScalar := t.ownScalar()
	width := batch.Width(&own)
	switch {
	case !isScalar || t.Kind == Variant:
	case t.Kind == Decimal && len(single) > 0:
		return parquetio.AppendDecimal(nil, single, width)
	case t.Kind == Boolean && len(single) == 1:
		return []byte{min(single[0], 1)}, nil
	case width == 0 || width == len(single):
		return single, nil
	case len(single) != 4:
	case t.Kind == Long:
		return batch.AppendInt(nil, batch.Int(single), width), nil
	case t.Kind == Double:
		return scalar.AppendFloat(nil, scalar.Float(single), width), nil
	case t.Kind == Timestamp || t.Kind == TimestampNS:
		ticks, err := scalar.Ticks(batch.Int(single)*scalar.SecondsPerDay, 0, own.Unit)
		return batch.AppendInt(nil, ticks, width), err
	}
	return nil, fmt.Errorf("%d bytes are no value of the type %s", len(single), t)
}

// Compare orders two results of Encode as Iceberg does, with -0.0 before 0.0. Neither may be NaN.
func (t Type) Compare(a, b []byte) int {
	switch t.Kind {
	case Boolean, String, UUID, Fixed, Binary:
		return bytes.Compare(a, b)
	case Float, Double:
		return cmp.Or(cmp.Compare(scalar.Float(a), scalar.Float(b)), cmp.Compare(int8(a[len(a)-1]), int8(b[len(b)-1])))
	case Decimal:
		a, _ = parquetio.AppendDecimal(nil, a, 16)
		b, _ = parquetio.AppendDecimal(nil, b, 16)
		return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b))
	}
	return cmp.Compare(batch.Int(a), batch.Int(b))
}

// IsNaN reports whether a single value is a float's or a double's NaN.
func (t Type) IsNaN(single []byte) bool {
	return (t.Kind == Float || t.Kind == Double) && (len(single) == 4 || len(single) == 8) && math.IsNaN(scalar.Float(single))
}
