package scalar

import (
	"encoding/binary"
	"math"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// Parser applies CheckNumeral and Parse for one type. If either fails, it appends nothing and returns false.
type Parser func(dst, text []byte) ([]byte, bool)

// NewParser returns a Parser with fast paths for the common spellings of the common types. If isInferred is set, t came from an
// Inferrer, and the parser also refuses any text that would change the inferred type, such as 2.0 among integers.
func NewParser(t *schema.Type, isInferred bool) Parser {
	inferred := candidateFor(t)
	general := func(dst, text []byte) ([]byte, bool) {
		if isInferred {
			if fits, _ := new(Inferrer).classify(text); fits&inferred == 0 {
				return dst, false
			}
		}
		if CheckNumeral(t, text) != nil {
			return dst, false
		}
		if longer, err := Parse(dst, t, text); err == nil {
			return longer, true
		}
		return dst, false
	}
	switch width := batch.Width(t); {
	case t.Kind == schema.Int64 || t.Kind == schema.Int32:
		return func(dst, text []byte) ([]byte, bool) {
			if n, ok := scanShort(text); ok && n.scale == 0 && (width == 8 || n.digits <= math.MaxInt32) {
				return batch.AppendInt(dst, n.sign*n.digits, width), true
			}
			return general(dst, text)
		}
	case t.Kind == schema.Float64:
		return func(dst, text []byte) ([]byte, bool) {
			if n, ok := scanShort(text); ok { // both operands are exact, so the quotient is rounded once
				return binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(n.digits)/powersOfTen[n.scale]*float64(n.sign))), true
			}
			return general(dst, text)
		}
	case t.Kind == schema.Bool:
		return func(dst, text []byte) ([]byte, bool) {
			switch string(text) {
			case "true", "True", "TRUE":
				return append(dst, 1), true
			case "false", "False", "FALSE":
				return append(dst, 0), true
			}
			return general(dst, text)
		}
	case t.Kind == schema.Date:
		return func(dst, text []byte) ([]byte, bool) {
			if seconds, ok := scanCommonDateTime(text); ok && len(text) == dateLength {
				return batch.AppendInt(dst, seconds/SecondsPerDay, width), true
			}
			return general(dst, text)
		}
	case t.Kind == schema.Timestamp && t.Zone == "" && t.Unit != schema.Nano:
		return func(dst, text []byte) ([]byte, bool) {
			if seconds, ok := scanCommonDateTime(text); ok {
				return batch.AppendInt(dst, seconds*int64(t.Unit), width), true
			}
			return general(dst, text)
		}
	}
	return general
}

const maxShortLength = 15 // a float64 keeps this many digits

var powersOfTen = [maxShortLength]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14}

// shortNumber is sign × digits / 10^scale.
type shortNumber struct {
	sign, digits int64
	whole, scale int // how many digits are written before the point, and after it
}

// scanShort reads up to maxShortLength characters of digits and a point, after an optional minus. It refuses a code such as 007.
func scanShort(text []byte) (n shortNumber, ok bool) {
	if n.sign = 1; len(text) > 0 && text[0] == '-' {
		n.sign, text = -1, text[1:]
	}
	if n.whole = len(text); n.whole == 0 || n.whole > maxShortLength || text[0] == '0' && n.whole > 1 && text[1] != '.' {
		return n, false
	}
	for i, c := range text {
		switch {
		case isDigit(c):
			n.digits = n.digits*10 + int64(c-'0')
		case c == '.' && n.scale == 0 && i > 0 && i < len(text)-1:
			n.whole, n.scale = i, len(text)-i-1
		default:
			return n, false
		}
	}
	return n, true
}

// ParseShort parses a number of up to 15 characters with no exponent, and returns how many decimals it has.
func ParseShort(text []byte) (value float64, decimals int, ok bool) {
	n, ok := scanShort(text)
	return float64(n.sign*n.digits) / powersOfTen[n.scale], n.scale, ok
}

const dateLength, timestampLength = len("2026-03-01"), len("2026-03-01T12:30:00")

// twoDigits parses two digits. If either is not a digit, it returns a number too large for any component of a date.
func twoDigits(tens, ones byte) int64 {
	if tens, ones = tens-'0', ones-'0'; tens > 9 || ones > 9 {
		return 10_000
	}
	return int64(tens*10 + ones)
}

// scanCommonDateTime reads a date, or a timestamp in whole seconds with no zone.
func scanCommonDateTime(text []byte) (seconds int64, ok bool) {
	if len(text) == timestampLength {
		hour, minute, second := twoDigits(text[11], text[12]), twoDigits(text[14], text[15]), twoDigits(text[17], text[18])
		if text[10] != ' ' && text[10] != 'T' || text[13] != ':' || text[16] != ':' || hour > 23 || minute > 59 || second > 59 {
			return 0, false
		}
		seconds = 3600*hour + 60*minute + second
	} else if len(text) != dateLength {
		return 0, false
	}
	year := 100*twoDigits(text[0], text[1]) + twoDigits(text[2], text[3])
	days, ok := civilDays(year, twoDigits(text[5], text[6]), twoDigits(text[8], text[9]))
	return days*SecondsPerDay + seconds, ok && text[4] == '-' && text[7] == '-' && year > 0 && year <= 9999
}

var daysBeforeMonth = [...]int64{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// civilDays returns the days from 1970-01-01 to a Gregorian date, and whether that date exists.
func civilDays(year, month, day int64) (days int64, ok bool) {
	if month < 1 || month > 12 {
		return 0, false
	}
	const cycleYears, cycleDays, daysTo1970 = 400, 146097, 719162
	const cycles = 1 << 23 // added to make every year positive
	y := uint64(year + cycles*cycleYears)
	first, next := daysBeforeMonth[month-1], daysBeforeMonth[month]
	if y%4 == 0 && (y%100 != 0 || y%400 == 0) {
		first, next = first+min(1, (month-1)/2), next+min(1, month/2)
	}
	y--
	days = int64(365*y+y/4-y/100+y/400) - cycles*cycleDays - daysTo1970 + first + day - 1
	return days, day >= 1 && day <= next-first
}
