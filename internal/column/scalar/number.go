package scalar

import (
	"bytes"
	"errors"
	"math"
	"math/big"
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
		if !ok || text[end]|0x20 != 'e' {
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
	var digits []byte
	if len(value) <= 8 {
		digits = strconv.AppendInt(nil, batch.Int(value), 10)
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
