//go:build cgo

package duck

import (
	"encoding/json"
	"math/big"
	"strconv"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// keysOf returns the sort keys of the first and the last stored value that a query sees as a constant of its plan.
// They differ if the query sees the column in another unit, and first is above last if no stored value is seen
// so. Both are nil if the type or the constant is not understood.
func keysOf(t *schema.Type, constant json.RawMessage) (first, last []byte) {
	if value := valueOf(t, constant); value != nil {
		key := scalar.NewKeyEncoder(t)(nil, value)
		return key, key
	}
	var number *big.Int
	switch {
	case scalar.IsBytes(t.Kind), t.Kind.IsFloat(), t.Kind.IsNested(), t.Kind == schema.UUID:
	case t.Kind == schema.Duration:
		number = microsOf(constant)
	default:
		number = integerOf(constant)
	}
	if number == nil {
		return nil, nil
	}
	seen := QueryType(*t).Unit
	if t.Unit == seen {
		return integerKey(number), integerKey(number)
	}
	// A query sees ticks*seen/t.Unit, rounded down. So the first value that it sees as n or more is n*t.Unit/seen, rounded up.
	firstAt := func(n *big.Int) *big.Int {
		ticks := new(big.Int).Mul(n, big.NewInt(-int64(t.Unit)))
		return ticks.Neg(ticks.Div(ticks, big.NewInt(int64(seen))))
	}
	one := big.NewInt(1)
	after := firstAt(new(big.Int).Add(number, one))
	return integerKey(firstAt(number)), integerKey(after.Sub(after, one))
}

// valueOf returns a constant of text, bytes, a UUID or a float as a table stores it, or else nil. A float gets 8 bytes.
func valueOf(t *schema.Type, constant json.RawMessage) []byte {
	var text string
	var float float64
	switch {
	case t.Kind == schema.String && json.Unmarshal(constant, &text) == nil:
		return append([]byte{}, text...)
	case t.Kind == schema.Binary && json.Unmarshal(constant, &text) == nil:
		// DuckDB escapes as \xAB all but plain ASCII, and also quotes and backslashes.
		if value, err := strconv.Unquote(`"` + text + `"`); err == nil {
			return append([]byte{}, value...)
		}
	case t.Kind == schema.UUID:
		if number := integerOf(constant); number != nil {
			value := twosComplement(number)
			flipSign(t, value)
			return value
		}
	case t.Kind.IsFloat() && json.Unmarshal(constant, &float) == nil:
		if t.Kind != schema.Float64 {
			float = float64(float32(float))
		}
		return scalar.AppendFloat(nil, float, 8)
	}
	return nil
}

// twosComplement returns a number in 16 big-endian bytes.
func twosComplement(n *big.Int) []byte {
	return new(big.Int).Mod(n, new(big.Int).Lsh(big.NewInt(1), 128)).FillBytes(make([]byte, 16))
}

// integerKey returns the sort key of a whole number, which does not depend on the number's type.
func integerKey(n *big.Int) []byte {
	return scalar.NewKeyEncoder(&schema.Type{Kind: schema.Decimal, Precision: schema.MaxPrecision})(nil, twosComplement(n))
}

// microsOf returns the length of an interval, or nil if its parts have different signs. A comparison takes a month as 30 days.
func microsOf(constant json.RawMessage) *big.Int {
	var i struct{ Months, Days, Micros int64 }
	if json.Unmarshal(constant, &i) != nil || min(i.Months, i.Days, i.Micros) < 0 && max(i.Months, i.Days, i.Micros) > 0 {
		return nil
	}
	micros := big.NewInt(30*i.Months + i.Days)
	return micros.Add(micros.Mul(micros, big.NewInt(scalar.SecondsPerDay*int64(schema.Micro))), big.NewInt(i.Micros))
}

// integerOf returns a constant as the number that a vector holds, or nil.
func integerOf(constant json.RawMessage) *big.Int {
	var wide struct{ Upper, Lower *big.Int }
	switch {
	case string(constant) == "true":
		return big.NewInt(1)
	case string(constant) == "false":
		return big.NewInt(0)
	case json.Unmarshal(constant, &wide) == nil && wide.Upper != nil && wide.Lower != nil:
		return wide.Lower.Add(wide.Lower, wide.Upper.Lsh(wide.Upper, 64))
	}
	number, _ := new(big.Int).SetString(string(constant), 10)
	return number
}
