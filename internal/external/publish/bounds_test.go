package publish

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

func decimalBound(t *testing.T, column *schema.Type, text string, isUpper bool) string {
	t.Helper()
	value, err := scalar.Parse(nil, column, []byte(text))
	if err != nil {
		t.Fatalf("%s as %s: %v", text, column, err)
	}
	bound, _ := spellBound(column, value, isUpper).(jsontext.Value)
	return string(bound)
}

func TestOnlyLongDecimalBoundsAreRounded(t *testing.T) {
	column := &schema.Type{Kind: schema.Decimal, Precision: 20, Scale: 2}
	for text, want := range map[string][2]string{
		"0.00":                   {"0.00", "0.00"},
		"-9999999999999.99":      {"-9999999999999.99", "-9999999999999.99"},
		"123456789012345678.91":  {"123456789012344000.00", "123456789012347000.00"},
		"-123456789012345678.91": {"-123456789012347000.00", "-123456789012344000.00"},
		"999999999999999999.99":  {"999999999999998000.00", "999999999999999999.99"},
		"-999999999999999999.99": {"-999999999999999999.99", "-999999999999998000.00"},
	} {
		if got := [2]string{decimalBound(t, column, text, false), decimalBound(t, column, text, true)}; got != want {
			t.Errorf("%s has the bounds %q, want %q", text, got, want)
		}
	}
}

func TestTheEndOfATypeIsNoBoundIfADoubleMovesItInwards(t *testing.T) {
	const most = "99999999999999.99" // prints as 99999999999999.98
	column := &schema.Type{Kind: schema.Decimal, Precision: 16, Scale: 2}
	if got := decimalBound(t, column, most, true) + decimalBound(t, column, "-"+most, false); got != "" {
		t.Errorf("got the bounds %s", got)
	}
}

func TestADecimalBoundHoldsExactlyAndThroughADouble(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		digits := doubleDigits + 1 + random.IntN(schema.MaxPrecision-doubleDigits-1)
		column := &schema.Type{Kind: schema.Decimal, Precision: digits + 1, Scale: random.IntN(digits + 2)}
		var text strings.Builder
		text.WriteString([]string{"", "-"}[random.IntN(2)] + strconv.Itoa(1+random.IntN(9)))
		for alphabet := []string{"0123456789", "0", "9", "09"}[random.IntN(4)]; digits > 1; digits-- {
			text.WriteByte(alphabet[random.IntN(len(alphabet))])
		}
		text.WriteString("e-" + strconv.Itoa(column.Scale))
		value, _ := new(big.Rat).SetString(text.String())
		for isUpper, side := range map[bool]int{false: -1, true: 1} {
			bound := decimalBound(t, column, text.String(), isUpper)
			decimalBound(t, column, bound, isUpper) // the type holds it
			exact, _ := new(big.Rat).SetString(bound)
			double, _ := exact.Float64()
			inner := math.Nextafter(double, math.Inf(-side)) // no spelling of the double is beyond its neighbour
			if exact.Cmp(value) != side || new(big.Rat).SetFloat64(inner).Cmp(value) != side {
				t.Fatalf("%s as %s has the bound %s", text.String(), column, bound)
			}
		}
	}
}
