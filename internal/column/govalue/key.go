package govalue

import (
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"time"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// SortKey returns bytes that compare with the sort keys of a column's values as a Go value compares with those values.
// The Go value need not fit an integer, decimal or time column: 1.5 falls between the keys of 1 and 2.
func SortKey(column *schema.Type, value any) ([]byte, error) {
	v := reflect.Indirect(reflect.ValueOf(value))
	if !v.IsValid() {
		return nil, errors.New("nothing compares with nil; use IsNull")
	}
	encode := scalarEncoder(v.Type(), column)
	if encode == nil || column.Kind == schema.JSON {
		return nil, fmt.Errorf("its type %s does not compare with the Go type %s", column, v.Type())
	}
	encoded, err := encode(v)
	if err == nil {
		return scalar.NewKeyEncoder(column)(nil, encoded), nil
	}
	ticks := exactTicks(column, v)
	if ticks == nil || !errors.Is(err, scalar.ErrRange) && !errors.Is(err, scalar.ErrDigits) {
		return nil, err
	}
	// The key of a whole number does not depend on its type, and no key is the start of another.
	widest := &schema.Type{Kind: schema.Decimal, Precision: schema.MaxPrecision}
	floor, tooWide := scalar.Parse(nil, widest, new(big.Int).Div(ticks.Num(), ticks.Denom()).Append(nil, 10))
	if tooWide != nil {
		return nil, err
	}
	key := scalar.NewKeyEncoder(widest)(nil, floor)
	if !ticks.IsInt() {
		key = append(key, 0)
	}
	return key, nil
}

// exactTicks returns a Go value in the units that a column counts, such as cents or microseconds, or nil.
func exactTicks(column *schema.Type, v reflect.Value) *big.Rat {
	perSecond := big.NewRat(int64(column.Unit), 1)
	if column.Kind == schema.Date {
		perSecond = big.NewRat(1, scalar.SecondsPerDay)
	}
	switch value := v.Interface().(type) {
	case time.Time:
		seconds := big.NewRat(int64(value.Nanosecond()), 1e9)
		return seconds.Mul(seconds.Add(seconds, big.NewRat(value.Unix(), 1)), perSecond)
	case time.Duration:
		return perSecond.Mul(perSecond, big.NewRat(int64(value), 1e9))
	}
	number := fmt.Sprint(v)
	if v.CanInt() { // its type may have a String method
		number = fmt.Sprint(v.Int())
	} else if v.CanUint() {
		number = fmt.Sprint(v.Uint())
	}
	ticks, isNumber := new(big.Rat).SetString(number)
	if !isNumber || !column.Kind.IsInteger() && column.Kind != schema.Decimal {
		return nil
	}
	return ticks.Mul(ticks, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(column.Scale)), nil)))
}
