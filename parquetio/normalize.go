package parquetio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

var errDecimalRange = invalid("a decimal has more digits than its type allows")

// resizeDecimal returns a function that converts an unscaled decimal, stored as big-endian bytes or as an integer, to the given width.
func resizeDecimal(fromBytes bool, width int) func(dst, value []byte) ([]byte, error) {
	return func(dst, value []byte) ([]byte, error) {
		var integer [8]byte
		if !fromBytes {
			value = binary.BigEndian.AppendUint64(integer[:0], uint64(batch.Int(value)))
		}
		return AppendDecimal(dst, value, width)
	}
}

// AppendDecimal appends an unscaled decimal in big-endian two's complement, which is also Avro's form, as a value of the given width.
func AppendDecimal(dst, value []byte, width int) ([]byte, error) {
	var sign byte
	if len(value) > 0 && value[0] >= 0x80 {
		sign = 0xff
	}
	for ; len(value) > width; value = value[1:] {
		if value[0] != sign || value[1]&0x80 != sign&0x80 {
			return dst, errDecimalRange
		}
	}
	start := len(dst)
	for range width - len(value) {
		dst = append(dst, sign)
	}
	dst = append(dst, value...)
	if width <= 8 {
		slices.Reverse(dst[start:])
	}
	return dst, nil
}

func intervalToMillis(dst, value []byte) ([]byte, error) {
	months, days, millis := batch.Uint(value[:4]), batch.Uint(value[4:8]), batch.Uint(value[8:])
	if months != 0 {
		return dst, errors.New("an interval counts months, which have no fixed duration; write it in days")
	}
	return batch.AppendInt(dst, int64(days*scalar.SecondsPerDay*1000+millis), 8), nil
}

// LeafFields appends pointers to the scalar fields at any depth, in the order of their leaves.
func LeafFields(leaves []*schema.Field, fields []schema.Field) []*schema.Field {
	for i := range fields {
		if t := &fields[i].Type; t.Kind.IsNested() {
			leaves = LeafFields(leaves, t.Fields)
		} else {
			leaves = append(leaves, &fields[i])
		}
	}
	return leaves
}

// checkValues refuses values that fit their physical type but not their logical type.
func checkValues(t *schema.Type, values *batch.Column) error {
	if spans := values.Spans; isText(t) && len(spans) > 0 && isASCII(values.Data[spans[0].Start:spans[len(spans)-1].End]) {
		return nil // a page's strings lie in order, and the lengths between them are mostly ASCII too
	}
	isValid := validator(t, values.Width)
	for i := 0; isValid != nil && i < values.Values(); i++ {
		if value := values.Value(i); !isValid(value) {
			stored := &schema.Type{Kind: schema.Int64}
			if isText(t) {
				return fmt.Errorf("the string %.80q is not UTF-8, which readers refuse; correct it, or write the column as binary", value)
			} else if t.Kind == schema.Decimal {
				stored = t
			}
			return fmt.Errorf("the stored number %s is outside the range of %s; correct the value", scalar.Format(nil, stored, value), t)
		}
	}
	return nil
}

// isText reports whether a type's values must be UTF-8. Package convert checks the syntax of json.
func isText(t *schema.Type) bool { return t.Kind == schema.String || t.Kind == schema.JSON }

func isASCII(text []byte) bool {
	var all uint64
	for le := binary.LittleEndian; len(text) >= 32; text = text[32:] {
		all |= le.Uint64(text) | le.Uint64(text[8:]) | le.Uint64(text[16:]) | le.Uint64(text[24:])
	}
	for _, b := range text {
		all |= uint64(b)
	}
	return all&0x8080808080808080 == 0
}

// validator returns the check for a value of a type, or nil if every value of that width is valid.
func validator(t *schema.Type, width int) func(value []byte) bool {
	between := func(low, high int64) func([]byte) bool {
		return func(value []byte) bool { n := batch.Int(value); return n >= low && n <= high }
	}
	switch bits, signed := t.Kind.IntegerBits(); {
	case isText(t):
		return utf8.Valid
	case bits > 0 && bits < 32 && signed:
		return between(-1<<(bits-1), 1<<(bits-1)-1)
	case bits > 0 && bits < 32:
		return between(0, 1<<bits-1)
	case t.Kind == schema.Time:
		return between(0, scalar.SecondsPerDay*int64(t.Unit)-1)
	case t.Kind == schema.Decimal && width <= 8:
		limit := int64(math.Pow10(t.Precision)) - 1
		return between(-limit, limit)
	case t.Kind == schema.Decimal:
		nines := fmt.Appendf(nil, "%se-%d", strings.Repeat("9", t.Precision), t.Scale)
		high, _ := scalar.Parse(nil, t, nines)
		low, _ := scalar.Parse(nil, t, append([]byte{'-'}, nines...))
		return func(value []byte) bool { return compareSigned(low, value) <= 0 && compareSigned(value, high) <= 0 }
	}
	return nil
}
