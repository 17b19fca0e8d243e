package publish

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

// boundsOf returns the bounds of a leaf that has values, ready for JSON. A bound is nil if readers could misread it: a NaN, an infinity, a
// long string, a year outside 1 to 9999, or a decimal too near its type's limit.
func boundsOf(file *parquetio.File, leaf int, t *schema.Type) (_, _ any, err error) {
	var least, most []byte
	compare := parquetio.Order(t) // NaN is least, so a file with a NaN has no lower bound, as readers order NaN differently
	include := func(value []byte) {
		if least == nil || compare(value, least) < 0 {
			least = append([]byte{}, value...)
		}
		if most == nil || compare(value, most) > 0 {
			most = append([]byte{}, value...)
		}
	}
	for i := 0; i < file.NumRowGroups() && err == nil; i++ {
		group := file.RowGroup(i)
		if known := group.Bounds(leaf); known.Min != nil && known.HasValues {
			include(known.Min)
			include(known.Max)
			continue
		}
		err = group.Pages(leaf, func(page *batch.Column) error {
			for v := range page.Values() {
				include(page.Value(v))
			}
			return nil
		})
	}
	if err != nil || least == nil {
		return nil, nil, err
	}
	return spellBound(t, least, false), spellBound(t, most, true), nil
}

func spellBound(t *schema.Type, value []byte, isUpper bool) any {
	const mostBytes = 256
	switch t.Kind {
	case schema.String:
		if len(value) > mostBytes || !utf8.Valid(value) {
			return nil
		}
		return string(value)
	case schema.Float32, schema.Float64:
		switch f := scalar.Float(value); {
		case math.IsNaN(f) || math.IsInf(f, 0):
			return nil
		case f != 0:
			return f
		case isUpper:
			return jsontext.Value("0.0")
		}
		return jsontext.Value("-0.0")
	case schema.Decimal:
		return spellDecimal(t, value, isUpper)
	case schema.Date, schema.Timestamp:
		return spellInstant(t, instantOf(t, value), isUpper)
	}
	return jsontext.Value(scalar.Format(nil, t, value)) // exact, as Spark answers min and max of an integer from its bounds
}

// spellInstant rounds outwards to Delta's milliseconds, as not every reader allows for an upper bound that was cut.
func spellInstant(t *schema.Type, at time.Time, isUpper bool) any {
	layout := "2006-01-02T15:04:05.000"
	if isUpper {
		at = at.Add(time.Millisecond - 1)
	}
	switch {
	case !hasPlainYear(at):
		return nil
	case t.Kind == schema.Date:
		layout = time.DateOnly
	case t.Zone != "":
		layout += "Z07:00"
	}
	return at.Format(layout)
}

// doubleDigits is how many digits of any decimal survive a trip through a double.
const doubleDigits = 15

// spellDecimal rounds a bound of more than doubleDigits outwards, since Trino reads it through a double. It goes one step further, to
// cover the double's own error. It stops at the end of the type's range, beyond which exact readers fail, and returns nil if that is not
// far enough.
func spellDecimal(t *schema.Type, value []byte, isUpper bool) any {
	exact := scalar.Format(nil, t, value)
	unscaled, _ := new(big.Int).SetString(strings.Replace(string(exact), ".", "", 1), 10)
	excess := len(new(big.Int).Abs(unscaled).String()) - doubleDigits
	if excess <= 0 {
		return jsontext.Value(exact)
	}
	step := tenTo(excess)
	if isUpper { // an upper bound is the negated lower bound of the negated value
		unscaled.Neg(unscaled)
	}
	bound := new(big.Int).Div(unscaled, step) // rounds down
	bound.Mul(bound, step).Sub(bound, step)
	if limit := tenTo(t.Precision); bound.CmpAbs(limit) >= 0 {
		if bound.Sub(big.NewInt(1), limit); !staysBelow(bound, unscaled, t.Scale) {
			return nil
		}
	}
	if isUpper {
		bound.Neg(bound)
	}
	return jsontext.Value(scaled(bound, t.Scale).FloatString(t.Scale))
}

// staysBelow reports whether a bound is at most a value once it has been made a double and printed, as Trino does.
func staysBelow(bound, value *big.Int, scale int) bool {
	double, _ := scaled(bound, scale).Float64()
	printed, _ := new(big.Rat).SetString(strconv.FormatFloat(double, 'e', -1, 64))
	return printed.Cmp(scaled(value, scale)) <= 0
}

func scaled(unscaled *big.Int, scale int) *big.Rat {
	return new(big.Rat).SetFrac(unscaled, tenTo(scale))
}

func tenTo(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
