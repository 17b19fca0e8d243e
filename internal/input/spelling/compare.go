package spelling

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
)

// Compare orders two strings by their meaning as numbers, versions, dates or times, and otherwise as text.
// isCertain is false if the order depends on the interpretation, as it does for 1.9 and 1.10.
func Compare(a, b []byte) (order int, isCertain bool) {
	if sortsAsText(a, b) {
		return bytes.Compare(a, b), true
	}
	a, b = Trim(a), Trim(b)
	var all orderSet
	compareNumbers(&all, a, b)
	if areDates := compareDateTimes(&all, a, b); !areDates {
		compareVersions(&all, a, b)
	}
	if all == 0 {
		compareWords(&all, a, b)
	}
	order = slices.Index([]orderSet{less, same, more}, all) - 1
	return order, order >= -1
}

// sortsAsText is the fast path for pairs whose byte order is right: integers of equal width, and ISO 8601 times of one form and zone.
func sortsAsText(a, b []byte) bool {
	const date = len("2026-01-02")
	if len(a) != len(b) {
		return false
	} else if len(a) < date || a[4] != '-' || a[7] != '-' || !allDigits(a[:4]) {
		return allDigits(a) && allDigits(b)
	}
	isInZone := false
	for i, c := range a {
		isInZone = isInZone || i > date && (c == '+' || c == '-')
		if c != b[i] && (isInZone || !isDigit(c) || !isDigit(b[i])) || i > date && c > '9' && c != ':' && c != 'Z' {
			return false
		}
	}
	return true
}

// orderSet is the set of results that the possible interpretations of two texts give.
type orderSet uint8

const (
	less orderSet = 1 << iota
	same
	more
)

func (v *orderSet) add(order int) { *v |= 1 << (order + 1) }

func compareDigits(a, b []byte) int {
	a, b = bytes.TrimLeft(a, "0"), bytes.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), bytes.Compare(a, b))
}

// numeral is a number with no exponent and no thousands separators.
type numeral struct {
	sign            int
	whole, fraction []byte
}

func scanNumeral(text []byte) (n numeral, ok bool) {
	n.sign = 1
	if rest, isNegative := bytes.CutPrefix(text, []byte("-")); isNegative {
		n.sign, text = -1, rest
	}
	whole, fraction, hasPoint := bytes.Cut(bytes.TrimPrefix(text, []byte("+")), []byte("."))
	if n.whole, n.fraction = bytes.TrimLeft(whole, "0"), bytes.TrimRight(fraction, "0"); len(n.whole)+len(n.fraction) == 0 {
		n.sign = 0
	}
	return n, allDigits(whole) && (!hasPoint || allDigits(fraction))
}

// compareNumbers tries a comma both as a thousands separator and as the decimal mark.
func compareNumbers(all *orderSet, a, b []byte) {
	both := slices.Concat(a, b)
	switch {
	case bytes.ContainsAny(both, ","):
		for _, plain := range []*strings.Replacer{strings.NewReplacer(",", ""), strings.NewReplacer(".", "", ",", ".")} {
			compareNumerals(all, []byte(plain.Replace(string(a))), []byte(plain.Replace(string(b))))
		}
	case bytes.ContainsAny(both, "eE") && bytes.ContainsAny(both, ".+"): // 12e45 alone may be hexadecimal
		x, err := strconv.ParseFloat(string(a), 64)
		if y, otherErr := strconv.ParseFloat(string(b), 64); err == nil && otherErr == nil {
			all.add(cmp.Compare(x, y))
		}
	default:
		compareNumerals(all, a, b)
	}
}

func compareNumerals(all *orderSet, a, b []byte) {
	x, isNumber := scanNumeral(a)
	if y, isOther := scanNumeral(b); isNumber && isOther {
		all.add(cmp.Or(cmp.Compare(x.sign, y.sign), x.sign*cmp.Or(compareDigits(x.whole, y.whole), bytes.Compare(x.fraction, y.fraction))))
	}
}

// scanVersion returns the parts of a text like v9 or 1.10.2, or nil.
func scanVersion(text []byte) [][]byte {
	const longestMajor = 4 // a number longer than a year is not a version, as in 1767225600.25
	parts := bytes.Split(bytes.TrimLeft(text, "vV"), []byte("."))
	if len(parts) == 2 && len(parts[0]) > longestMajor || slices.ContainsFunc(parts, func(part []byte) bool { return !allDigits(part) }) {
		return nil
	}
	return parts
}

func compareVersions(all *orderSet, a, b []byte) {
	if x, y := scanVersion(a), scanVersion(b); x != nil && y != nil {
		all.add(slices.CompareFunc(x, y, compareDigits))
	}
}

// instant returns the time under a given date order. A time with no zone is taken as UTC.
func (t dateTime) instant(o dateOrder) (_ time.Time, exists bool) {
	t.arrange(o, posixFirstYear)
	wall, exists := t.wall()
	return wall.Add(-time.Duration(t.offset) * time.Second), exists
}

// compareDateTimes adds the orders of two dates or times, and reports whether both certainly are such. 1.2.26 may be a version instead.
func compareDateTimes(all *orderSet, a, b []byte) bool {
	const widestOffset = 14 * time.Hour
	x, isDateTime := scanDateTime(a)
	y, isOther := scanDateTime(b)
	if !isDateTime || !isOther {
		return false
	}
	orders := []dateOrder{dayFirst, monthFirst}
	if x.shortYear && y.shortYear && x.swappable && x.separator != "/" {
		orders = append(orders, yearFirst)
	}
	for _, o := range orders {
		s, exists := x.instant(o)
		t, existsToo := y.instant(o)
		switch {
		case !exists || !existsToo:
		case x.hasDate != y.hasDate, x.zoned != y.zoned && s.Sub(t).Abs() <= widestOffset:
			*all |= less | more
		default:
			all.add(s.Compare(t))
		}
	}
	return *all != 0 && !x.shortYear && !y.shortYear
}

// compareWords adds the byte order, and any other order that a number or month at the first difference suggests.
func compareWords(all *orderSet, a, b []byte) {
	all.add(bytes.Compare(a, b))
	shared := batch.SharedPrefix(a, b)
	start := shared
	for start > 0 && isAlphanumeric(a[start-1]) {
		start--
	}
	x, y := leading(a[start:], isAlphanumeric), leading(b[start:], isAlphanumeric)
	switch {
	case len(a) == 0 || len(b) == 0:
	case len(a) == len(b) && isHex(a) && isHex(b): // a hexadecimal id may happen to be all digits
	case familyOf(a) != familyOf(b): // such as a time against a count of seconds, or a number against "unknown"
		*all |= less | more
	case (&scanner{x}).name(months) > 0 && (&scanner{y}).name(months) > 0:
		all.add(cmp.Compare((&scanner{x}).name(months), (&scanner{y}).name(months)))
	case len(x) == len(y): // fixed-width ids, such as ULIDs, sort as text
	case isHex(x) && isHex(y) && bytes.ContainsAny(slices.Concat(x, y), "0123456789"):
		all.add(compareDigits(bytes.ToLower(x), bytes.ToLower(y)))
	default:
		for shared > start && isDigit(a[shared-1]) {
			shared--
		}
		if x, y = leading(a[shared:], isDigit), leading(b[shared:], isDigit); len(x) > 0 && len(y) > 0 && compareDigits(x, y) != 0 {
			all.add(compareDigits(x, y))
		}
	}
}

func familyOf(text []byte) scalar.Family {
	if _, isNumber := scanNumeral(text); isNumber || scanVersion(text) != nil {
		return scalar.Number
	} else if _, isDateTime := scanDateTime(text); isDateTime {
		return scalar.Temporal
	}
	return scalar.Text
}

func isAlphanumeric(c byte) bool { return isDigit(c) || isLetter(c) }

func isHex(word []byte) bool {
	return len(word) > 0 && len(leading(word, func(c byte) bool { return isDigit(c) || (c|0x20)-'a' < 6 })) == len(word)
}
