package scalar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

var errNotNumber = errors.New("it is not a number")

// number is parsed decimal text: ±digits × 10^exponent.
type number struct {
	negative bool
	digits   []byte // no zeros at either end; empty for zero
	exponent int
	integer  bool // written with no point and no exponent
}

// wholeDigits returns the number of digits before the point.
func (n number) wholeDigits() int { return max(0, len(n.digits)+n.exponent) }

func isDigit(c byte) bool { return c-'0' <= 9 }

// splitNumber parses decimal text, using buffer for the digits.
func splitNumber(buffer, text []byte) (n number, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n.negative, text = text[0] == '-', text[1:]
	}
	digits, point, end := buffer[:0], false, 0
	for ; end < len(text); end++ {
		c := text[end]
		if c == '.' && !point {
			point = true
			continue
		}
		if !isDigit(c) {
			break
		}
		ok = true
		if c != '0' || len(digits) > 0 {
			digits = append(digits, c)
		}
		if point {
			n.exponent--
		}
	}
	n.integer = !point && end == len(text)
	if end < len(text) {
		if !ok || text[end]|0x20 != 'e' || !mayBeExponent(text[end+1:]) {
			return n, false
		}
		exponent, err := strconv.ParseInt(string(text[end+1:]), 10, 32)
		if err != nil {
			return n, false
		}
		n.exponent += int(exponent)
	}
	n.digits = bytes.TrimRight(digits, "0")
	n.exponent += len(digits) - len(n.digits)
	if len(n.digits) == 0 {
		n.exponent = 0
	}
	return n, ok
}

// mayBeExponent reports whether text has only digits and signs. It spares a hexadecimal id the cost of a failed parse.
func mayBeExponent(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return !isDigit(c) && c != '+' && c != '-' })
}

// scaled appends the digits of the integer n × 10^scale, without a sign.
func (n number) scaled(dst []byte, scale, maxDigits int) ([]byte, error) {
	zeros := n.exponent + scale
	switch {
	case len(n.digits) == 0:
		return append(dst, '0'), nil
	case zeros < 0:
		return dst, ErrDigits
	case len(n.digits)+zeros > maxDigits:
		return dst, ErrRange
	}
	dst = append(dst, n.digits...)
	for range zeros {
		dst = append(dst, '0')
	}
	return dst, nil
}

// parseScaled reads text × 10^scale as a sign and a magnitude.
func parseScaled(text []byte, scale, maxDigits int) (negative bool, magnitude uint64, err error) {
	var buffer, whole [24]byte
	n, ok := splitNumber(buffer[:], text)
	if !ok {
		return false, 0, errNotNumber
	}
	digits, err := n.scaled(whole[:0], scale, maxDigits)
	if err != nil {
		return false, 0, err
	}
	if magnitude, err = strconv.ParseUint(string(digits), 10, 64); err != nil {
		return false, 0, ErrRange
	}
	return n.negative, magnitude, nil
}

func parseInteger(dst []byte, kind schema.Kind, text []byte) ([]byte, error) {
	negative, magnitude, err := parseScaled(text, 0, 20)
	if err != nil {
		return dst, err
	}
	return AppendInteger(dst, kind, negative, magnitude)
}

// AppendInteger appends ±magnitude as a value of an integer kind, if it is in range.
func AppendInteger(dst []byte, kind schema.Kind, negative bool, magnitude uint64) ([]byte, error) {
	bits, signed := kind.IntegerBits()
	limit := uint64(math.MaxUint64) >> (64 - bits)
	switch {
	case signed && negative:
		limit = limit/2 + 1
	case signed:
		limit /= 2
	case negative:
		limit = 0
	}
	if magnitude > limit {
		return dst, ErrRange
	}
	if negative {
		magnitude = -magnitude
	}
	return batch.AppendInt(dst, int64(magnitude), max(4, bits/8)), nil
}

var twoTo128 = new(big.Int).Lsh(big.NewInt(1), 128)

func parseDecimal(dst []byte, t *schema.Type, text []byte) ([]byte, error) {
	if width := batch.Width(t); width <= 8 {
		negative, magnitude, err := parseScaled(text, t.Scale, t.Precision)
		if negative {
			magnitude = -magnitude
		}
		return batch.AppendInt(dst, int64(magnitude), width), err
	}
	n, ok := splitNumber(nil, text)
	if !ok {
		return dst, errNotNumber
	}
	digits, err := n.scaled(nil, t.Scale, t.Precision)
	if err != nil {
		return dst, err
	}
	unscaled, _ := new(big.Int).SetString(string(digits), 10)
	if n.negative && unscaled.Sign() != 0 {
		unscaled.Sub(twoTo128, unscaled)
	}
	return append(dst, unscaled.FillBytes(make([]byte, 16))...), nil
}

func formatDecimal(dst, value []byte, scale int) []byte {
	var buffer [20]byte
	var digits []byte
	if len(value) <= 8 {
		digits = strconv.AppendInt(buffer[:0], batch.Int(value), 10)
	} else if low := int64(binary.BigEndian.Uint64(value[8:])); int64(binary.BigEndian.Uint64(value)) == low>>63 {
		digits = strconv.AppendInt(buffer[:0], low, 10)
	} else {
		unscaled := new(big.Int).SetBytes(value)
		if value[0] >= 0x80 {
			unscaled.Sub(unscaled, twoTo128)
		}
		digits = unscaled.Append(nil, 10)
	}
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	if missing := scale + 1 - len(digits); missing > 0 {
		digits = append(bytes.Repeat([]byte{'0'}, missing), digits...)
	}
	point := len(digits) - scale
	dst = append(dst, digits[:point]...)
	if scale > 0 {
		dst = append(append(dst, '.'), digits[point:]...)
	}
	return dst
}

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
