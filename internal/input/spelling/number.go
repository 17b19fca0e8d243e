package spelling

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// number is a text parsed under one decimal mark.
type number struct {
	canonical   []byte // nil if the text is not a number under that mark
	grouping    string // the thousands separator
	hasFraction bool
	oddMinus    bool // negative by brackets or by a trailing minus
}

// isAmbiguous reports whether the number is written as phone numbers, IP addresses or footnotes also are.
func (n number) isAmbiguous() bool {
	return n.oddMinus || !n.hasFraction && (n.grouping == " " || n.grouping == ".")
}

// SetNumbers sets whether a numeric column accepts what scalar.CheckNumeral refuses.
func (r *Rules) SetNumbers(how string) error {
	if r.LooseNumbers = strings.EqualFold(how, "loose"); !r.LooseNumbers && !strings.EqualFold(how, "strict") {
		return fmt.Errorf("%q is not a way to read numbers; use strict or loose", how)
	}
	return nil
}

// CheckNumeral applies scalar.CheckNumeral unless --numbers loose is set. Its error quotes the value and gives advice.
func (r *Rules) CheckNumeral(t *schema.Type, canonical, written []byte) error {
	reason := scalar.CheckNumeral(t, canonical)
	if reason == nil || r.LooseNumbers {
		return nil
	}
	advice := "correct the value, or keep such codes in a string column"
	if errors.Is(reason, scalar.ErrRounded) {
		advice = "save the file again with all its digits"
	}
	return fmt.Errorf("the value %.80q does not fit %s: %w; %s, or if the number is meant, give --numbers loose", written, t, reason, advice)
}

func withoutPadding(text []byte) []byte {
	digits, isNegative := bytes.CutPrefix(bytes.TrimPrefix(text, []byte("+")), []byte("-"))
	for len(digits) > 1 && digits[0] == '0' && isDigit(digits[1]) {
		digits = digits[1:]
	}
	if isNegative {
		return append([]byte("-"), digits...)
	}
	return digits
}

func otherMark(mark byte) string {
	if mark == '.' {
		return ","
	}
	return "."
}

// normalizeNumber parses a text under a decimal mark. The result uses the memory of buffer.
func normalizeNumber(buffer, text []byte, mark byte) (n number) {
	out := buffer[:0]
	if last := len(text) - 1; last > 1 && text[0] == '(' && text[last] == ')' {
		out, text, n.oddMinus = append(out, '-'), text[1:last], true
	} else if last > 0 && text[last] == '-' {
		out, text, n.oddMinus = append(out, '-'), text[:last], true
	}
	s := scanner{text}
	switch sign := s.take("-", "\u2212", "+"); {
	case sign == "":
	case n.oddMinus:
		return number{}
	case sign == "+":
		out = append(out, '+')
	default:
		out = append(out, '-')
	}

	whole := s.digits()
	out = append(out, whole...)
	for len(whole) > 0 && len(whole) <= 3 && whole[0] != '0' {
		grouping := s.take(otherMark(mark), " ", "\u00a0", "\u202f", "\u2009", "'", "\u2019")
		if grouping == "" {
			break
		}
		group := s.digits()
		if len(group) != 3 || n.grouping != "" && n.grouping != grouping {
			return number{}
		}
		out, n.grouping = append(out, group...), grouping
	}
	if n.hasFraction = s.peek() == mark; n.hasFraction {
		s.rest = s.rest[1:]
		fraction := s.digits()
		if out = append(append(out, '.'), fraction...); len(fraction) == 0 {
			return number{}
		}
	} else if len(whole) == 0 {
		return number{}
	}
	if len(s.rest) > 0 && (s.rest[0]|0x20 != 'e' || n.grouping != "") {
		return number{}
	}
	out = append(out, s.rest...) // package scalar validates the exponent
	n.canonical = out
	return n
}

// numberCandidates holds a text parsed under each decimal mark.
type numberCandidates struct {
	point, comma number
	buffer       []byte
}

func (r *numberCandidates) read(text []byte) {
	size := len(text) + 1
	r.buffer = batch.Resize(r.buffer, 2*size)
	r.point, r.comma = normalizeNumber(r.buffer[:size:size], text, '.'), normalizeNumber(r.buffer[size:], text, ',')
}

func (r *numberCandidates) with(mark byte) *number {
	if mark == ',' {
		return &r.comma
	}
	return &r.point
}

func (r *numberCandidates) differ() bool {
	return r.point.canonical != nil && r.comma.canonical != nil && !bytes.Equal(r.point.canonical, r.comma.canonical)
}

// only returns the number for a text that has just one meaning, and its evidence on the file's decimal mark.
func (r *numberCandidates) only() (number, evidence) {
	switch {
	case r.comma.canonical == nil:
		return r.point, decimalPoint
	case r.point.canonical != nil:
		return r.point, 0
	case r.comma.grouping == ".":
		return r.comma, decimalComma | pointGroups
	}
	return r.comma, decimalComma
}

// Amount is an approximate number for checking total rows. It is never stored.
type Amount struct {
	Value float64
	// Rounding is half a unit in the last decimal place, or 0 for an integer.
	Rounding float64
}

// Amounts parses a text under a decimal point and under a decimal comma, ignoring any currency or percent sign.
// An impossible interpretation is NaN, and ok is false if both are impossible.
func Amounts(text []byte) (both [2]Amount, ok bool) {
	if value, decimals, isPlain := scalar.ParseShort(text); isPlain && decimals == 0 {
		return [2]Amount{{Value: value}, {Value: value}}, true
	} else if isPlain && decimals != 3 { // with three decimals, the point may separate thousands
		return [2]Amount{{value, math.Pow10(-decimals) / 2}, {Value: math.NaN()}}, true
	}
	text = bytes.TrimFunc(text, func(r rune) bool { return r == '%' || unicode.IsSpace(r) || unicode.Is(unicode.Sc, r) })
	var buffer [64]byte
	for i, mark := range []byte{'.', ','} {
		n := normalizeNumber(buffer[:], text, mark)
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
