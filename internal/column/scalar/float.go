package scalar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"strconv"
)

// Float decodes a floating-point value of two, four or eight bytes.
func Float(value []byte) float64 {
	switch len(value) {
	case 2:
		return fromHalf(binary.LittleEndian.Uint16(value))
	case 4:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(value))
}

// AppendFloat rounds f to a float of two, four or eight bytes, and appends it.
func AppendFloat(dst []byte, f float64, width int) []byte {
	switch width {
	case 2:
		return binary.LittleEndian.AppendUint16(dst, toHalf(f))
	case 4:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f)))
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}

const (
	halfSign     = 0x8000
	halfInfinity = 0x7c00
	halfNaN      = 0x7e00
)

func fromHalf(bits uint16) float64 {
	var f float64
	switch magnitude := bits &^ halfSign; {
	case magnitude > halfInfinity:
		return math.NaN()
	case magnitude == halfInfinity:
		f = math.Inf(1)
	case magnitude < 1<<10:
		f = math.Ldexp(float64(magnitude), -24)
	default:
		f = math.Ldexp(float64(magnitude&0x3ff|0x400), int(magnitude>>10)-25)
	}
	if bits&halfSign != 0 {
		return -f
	}
	return f
}

func toHalf(f float64) uint16 {
	if math.IsNaN(f) {
		return halfNaN
	}
	sign, magnitude := uint16(math.Float64bits(f)>>48)&halfSign, math.Abs(f)
	if magnitude >= 65520 {
		return sign | halfInfinity
	}
	exponent := max(-14, math.Ilogb(magnitude))
	// The leading bit of the significand, and a carry out of it, add to the exponent field.
	return sign | uint16((exponent+14)<<10+int(math.RoundToEven(math.Ldexp(magnitude, 10-exponent))))
}

func formatFloat(dst, value []byte) []byte {
	f, style := Float(value), byte('f')
	// Most floats in tables are prices and measures. No two numbers of up to 15 digits give the same float64, so one that gives f is its shortest.
	const scale, tooLarge = 1e4, 1e11
	if magnitude := math.Abs(f); len(value) == 8 && magnitude < tooLarge {
		if scaled := uint64(magnitude*scale + 0.5); float64(scaled)/scale == magnitude {
			if math.Signbit(f) {
				dst = append(dst, '-')
			}
			dst = strconv.AppendUint(dst, scaled/scale, 10)
			if fraction := int(scaled % scale); fraction > 0 {
				dst = bytes.TrimRight(appendTwoDigits(appendTwoDigits(append(dst, '.'), fraction/100), fraction%100), "0")
			}
			return dst
		}
	}
	// At this magnitude and above, the shortest digits padded with zeros would spell a different integer.
	inexact := float64(1 << 53)
	if len(value) < 8 {
		inexact = 1 << 24
	}
	if magnitude := math.Abs(f); magnitude != 0 && (magnitude < 1e-6 || magnitude >= inexact) {
		style = 'e'
	}
	return strconv.AppendFloat(dst, f, style, -1, max(32, 8*len(value)))
}

func parseFloat(dst []byte, width int, text []byte) ([]byte, error) {
	f, err := strconv.ParseFloat(string(text), max(32, 8*width))
	if errors.Is(err, strconv.ErrRange) {
		return dst, ErrRange
	} else if err != nil {
		return dst, errNotNumber
	}
	dst = AppendFloat(dst, f, width)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return dst, nil
	}
	var buffer [24]byte
	n, ok := splitNumber(buffer[:], text)
	if !ok {
		return dst, errNotNumber
	}
	if !n.roundTripsAs(dst[len(dst)-width:]) {
		return dst, ErrDigits
	}
	return dst, nil
}

// alwaysFitsFloat64 reports whether n has so few digits that no float64 check is needed.
func (n number) alwaysFitsFloat64() bool {
	return len(n.digits) <= 15 && (!n.integer || n.wholeDigits() <= 15) && n.exponent > -290 && n.exponent < 290
}

// roundTripsAs reports whether printing the float gives back every digit of n, including an integer's trailing zeros. So 0.1
// and 0.10000000000000001 round-trip as a float64, and 2^53+1 does not.
func (n number) roundTripsAs(value []byte) bool {
	if len(n.digits) == 0 || len(value) == 8 && n.alwaysFitsFloat64() {
		return true
	}
	var text, buffer [40]byte
	precisions := []int{-1, len(n.digits) - 1}
	if n.integer {
		precisions = []int{n.wholeDigits()}
	}
	for _, precision := range precisions {
		printed, ok := splitNumber(buffer[:], strconv.AppendFloat(text[:0], Float(value), 'e', precision, max(32, 8*len(value))))
		if ok && printed.exponent == n.exponent && bytes.Equal(printed.digits, n.digits) {
			return true
		}
	}
	return false
}
