package scalar

import (
	"bytes"
	"errors"

	"lakefs-mount/schema"
)

// Reasons why CheckNumeral refuses a text that Parse would accept.
var (
	ErrCode    = errors.New("its leading zero or plus would be lost")
	ErrRounded = errors.New("it looks like a longer number that was rounded, as a spreadsheet does to an id")
)

// IsCode reports whether a numeral starts with a zero or a plus, as postal codes and phone numbers do. A numeric type would drop it.
func IsCode(number []byte) bool {
	if len(number) > 0 && number[0] == '-' {
		number = number[1:]
	}
	return len(number) > 1 && (number[0] == '+' && (isDigit(number[1]) || number[1] == '.') || number[0] == '0' && isDigit(number[1]))
}

// IsWhole reports whether a type holds only whole numbers.
func IsWhole(t *schema.Type) bool {
	return t.Kind.IsInteger() || t.Kind == schema.Decimal && t.Scale == 0
}

// CheckNumeral refuses a user's text that a numeric type would misstate: a code such as 007 or +4915, or in a type of whole
// numbers, a rounded id such as 1.23457E+14. A type with fractions accepts +5.2. Parse makes all other checks.
func CheckNumeral(t *schema.Type, text []byte) error {
	if !IsNumber(t.Kind) {
		return nil
	}
	var reason error
	switch {
	case IsCode(text) && (IsWhole(t) || text[0] != '+' || IsCode(text[1:]) || !bytes.ContainsAny(text, ".eE")):
		reason = ErrCode
	case IsWhole(t) && IsRounded(text):
		reason = ErrRounded
	default:
		return nil
	}
	if _, isNumber := splitNumber(nil, text); !isNumber {
		return nil
	}
	return reason
}

// IsRounded reports whether text is a whole number whose exponent stands for digits that a program may have dropped. Short
// round numbers, such as 1e3, R's 1.5e+07 or a typed 1e12, are taken to be exact.
func IsRounded(text []byte) bool {
	const spreadsheetDigits = 12 // a spreadsheet shows a number of this many digits with an exponent
	const leastKept = 3          // as in 1.23E+08, a spreadsheet's default scientific format
	e := max(bytes.IndexByte(text, 'e'), bytes.IndexByte(text, 'E'))
	if e <= 0 || !isDigit(text[len(text)-1]) {
		return false
	}
	n, ok := splitNumber(nil, text)
	written := bytes.TrimLeft(text[:e], "+-0.")
	if !ok || len(written)-bytes.Count(written, []byte(".")) >= n.wholeDigits() {
		return false
	}
	hasPlus := text[e+1] == '+'
	if n.wholeDigits() >= spreadsheetDigits {
		return hasPlus || bytes.IndexByte(text, '.') >= 0
	}
	return hasPlus && len(n.digits) >= leastKept
}
