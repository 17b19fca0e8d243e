package hudi

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// promotions implements view.Coercer with the conversions of Hudi's HoodieAvroUtils and AvroSchemaRepair. Most go through Java's text for
// a value, and some round. A float becomes the double with the same digits, as when Hudi rewrites a file: 1.1 stays 1.1, where some Hudi
// readers give 1.100000023841858. An integer becomes the nearest float.
type promotions struct{}

func (promotions) Coercion(stored, shown *schema.Type) *convert.Coercion {
	var cast convert.Cast
	switch from, to := stored.Kind, shown.Kind; {
	case isMislabelled(stored, shown):
		return &convert.Coercion{Name: "relabel"}
	case from == schema.Float32 && to == schema.Float64:
		cast = func(dst, value []byte) ([]byte, error) {
			f, err := strconv.ParseFloat(strconv.FormatFloat(scalar.Float(value), 'e', -1, 32), 64)
			return scalar.AppendFloat(dst, f, 8), err
		}
	case (from == schema.Int32 || from == schema.Int64) && to.IsFloat() && !convert.Widens(stored, shown):
		cast = func(dst, value []byte) ([]byte, error) {
			if to == schema.Float32 { // in one rounding
				return scalar.AppendFloat(dst, float64(float32(batch.Int(value))), 4), nil
			}
			return scalar.AppendFloat(dst, float64(batch.Int(value)), 8), nil
		}
	case (from.IsFloat() || from == schema.Decimal) && to == schema.String:
		cast = func(dst, value []byte) ([]byte, error) { return append(dst, javaText(stored, value)...), nil }
	case (from.IsFloat() || from == schema.String) && to == schema.Decimal:
		cast = func(dst, value []byte) ([]byte, error) { return appendRounded(dst, shown, javaText(stored, value)) }
	case from == schema.String && to == schema.Date:
		cast = func(dst, value []byte) ([]byte, error) {
			if day, err := time.Parse("2006-1-2", string(value)); err == nil {
				value = day.AppendFormat(nil, time.DateOnly)
			}
			return scalar.Parse(dst, shown, value)
		}
	default:
		return nil
	}
	return &convert.Coercion{Name: "promote", Cast: cast}
}

// isMislabelled reports whether a file has the right numbers under the wrong type. Hudi up to 1.0 labelled milliseconds as microseconds,
// and gave local timestamps no label.
func isMislabelled(stored, shown *schema.Type) bool {
	if stored.Kind == schema.Timestamp && shown.Kind == schema.Timestamp {
		return stored.Unit == schema.Micro && shown.Unit == schema.Milli && shown.Zone != ""
	}
	return stored.Kind == schema.Int64 && shown.Kind == schema.Timestamp || stored.Kind == schema.Timestamp && shown.Kind == schema.Int64
}

// javaText formats a string, a float or a decimal as Java's toString does.
func javaText(t *schema.Type, value []byte) string {
	switch t.Kind {
	case schema.String:
		return string(value)
	case schema.Decimal:
		return decimalText(scalar.Format(nil, t, value), t.Scale)
	}
	f, bits := scalar.Float(value), 8*len(value)
	withPoint := func(digits string) string {
		if strings.Contains(digits, ".") {
			return digits
		}
		return digits + ".0"
	}
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size == 0 || size >= 1e-3 && size < 1e7:
		return withPoint(strconv.FormatFloat(f, 'f', -1, bits))
	}
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, bits), "e")
	power, _ := strconv.Atoi(exponent)
	return withPoint(digits) + "E" + strconv.Itoa(power)
}

// decimalText formats a decimal as Java's BigDecimal does, with an exponent below a millionth.
func decimalText(plain []byte, scale int) string {
	digits := cmp.Or(strings.TrimLeft(strings.ReplaceAll(string(plain), ".", ""), "-0"), "0")
	power := len(digits) - 1 - scale
	if power >= -6 {
		return string(plain)
	}
	text := strings.TrimSuffix(digits[:1]+"."+digits[1:], ".") + "E" + strconv.Itoa(power)
	if plain[0] == '-' {
		return "-" + text
	}
	return text
}

// appendRounded parses text as a decimal, rounding half away from zero.
func appendRounded(dst []byte, to *schema.Type, text string) ([]byte, error) {
	// Rat also reads fractions and other bases, and takes long over a large exponent.
	digits, exponent, _ := strings.Cut(strings.ToUpper(text), "E")
	if strings.Trim(digits, "+-.0123456789") == "" && len(exponent) <= 4 {
		if number, isNumber := new(big.Rat).SetString(text); isNumber {
			text = number.FloatString(to.Scale)
		}
	}
	return scalar.Parse(dst, to, []byte(text))
}
