package spelling

import (
	"bytes"
	"math"
	"strconv"
	"unicode"
)

// Amount is a number that is only to be compared, and never stored.
type Amount struct {
	Value float64
	// Rounding is half a unit of its last decimal, or 0 if it has none.
	Rounding float64
}

// Amounts reads a text with a decimal point and with a decimal comma, less any currency or percent sign.
// A reading that it cannot have is NaN, and ok is false if it has neither.
func Amounts(text []byte) (both [2]Amount, ok bool) {
	if a, isPlain := plainAmount(text); isPlain && a.Rounding == 0 {
		return [2]Amount{a, a}, true
	} else if isPlain && a.Rounding != math.Pow10(-3)/2 { // with three decimals, the point may mark thousands
		return [2]Amount{a, {Value: math.NaN()}}, true
	}
	text = bytes.TrimFunc(text, func(r rune) bool { return r == '%' || unicode.IsSpace(r) || unicode.Is(unicode.Sc, r) })
	var buffer [64]byte
	for i, mark := range []byte{'.', ','} {
		n := respellNumber(buffer[:], text, mark)
		both[i].Value = math.NaN()
		if n.canonical == nil {
			continue
		}
		if value, err := strconv.ParseFloat(string(n.canonical), 64); err == nil {
			both[i].Value, ok = value, true
		}
		if _, decimals, found := bytes.Cut(n.canonical, []byte(".")); found {
			both[i].Rounding = math.Pow10(-len(decimals)) / 2
		}
	}
	return both, ok
}

// plainAmount reads the usual number quickly: a few digits, perhaps with a minus and a point.
func plainAmount(text []byte) (_ Amount, ok bool) {
	const mostDigits = 15 // that a float64 holds exactly
	sign, point, digits := 1.0, -1, int64(0)
	if len(text) > 0 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	if len(text) == 0 || len(text) > mostDigits {
		return Amount{}, false
	}
	for i, c := range text {
		switch {
		case isDigit(c):
			digits = digits*10 + int64(c-'0')
		case c == '.' && point < 0 && i < len(text)-1:
			point = i
		default:
			return Amount{}, false
		}
	}
	if point < 0 {
		return Amount{Value: sign * float64(digits)}, true
	}
	decimals := len(text) - point - 1
	return Amount{sign * float64(digits) / math.Pow10(decimals), math.Pow10(-decimals) / 2}, true
}
