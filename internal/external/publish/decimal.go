package publish

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// doubleDigits is how many digits of any decimal survive a trip through a double.
const doubleDigits = 15

func isWideDecimal(t *schema.Type) bool {
	return t.Kind == schema.Decimal && t.Precision > doubleDigits
}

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
