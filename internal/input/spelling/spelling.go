// Package spelling reads values as people and spreadsheets write them: 1.234,5, 3 Apr 2026, yes, N/A.
//
// It rewrites each as package scalar spells it, so nothing is rounded. Where a text can mean
// two things, the other values of its column settle it, or else those of its file. If they do not,
// it is refused with the option that would: nothing is guessed, and the machine's locale plays no part.
package spelling

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Syntax is how a file holds a value, which limits what it can mean.
type Syntax uint8

// The origins.
const (
	Unquoted   Syntax = iota // in CSV, with no quotes that mean anything
	Quoted                   // in CSV
	SheetText                // a spreadsheet's text
	JSONString               // of JSON
	Typed                    // typed by its format, and already as scalar spells it
)

// Rules are what the user has settled. The zero value settles nothing.
type Rules struct {
	decimalMark byte // the decimal mark
	order       dateOrder
	pattern     pattern
	zone        *time.Location
	nulls       []string // if not nil, they replace the usual ones

	century int // the first year that one of two digits may be, or 0

	rawFormulas, looseNumbers bool
}

// SetDecimal names the decimal mark.
func (r *Rules) SetDecimal(mark string) error {
	switch strings.ToLower(mark) {
	case ".", "point", "dot":
		r.decimalMark = '.'
	case ",", "comma":
		r.decimalMark = ','
	default:
		return fmt.Errorf("%q is not a decimal mark; use . or ,", mark)
	}
	return nil
}

// SetTimezone names the zone of timestamps that have none.
func (r *Rules) SetTimezone(name string) (err error) {
	if at, err := time.Parse("-07:00", name); err == nil {
		_, offset := at.Zone()
		r.zone = time.FixedZone(name, offset)
		return nil
	}
	if r.zone, err = time.LoadLocation(name); err != nil || name == "Local" {
		return fmt.Errorf("%q is not a time zone; use a name like Europe/Berlin or UTC, or an offset like +05:30", name)
	}
	return nil
}

// SetNulls names the texts that mean null.
func (r *Rules) SetNulls(texts []string) { r.nulls = texts }

// IsNull reports whether a text means null where it cannot be text.
func (r *Rules) IsNull(text []byte) bool {
	if r.nulls == nil || len(text) == 0 || string(text) == `\N` {
		return mayBeNull(text)
	}
	return r.NamesNull(text) || IsErrorValue(text)
}

// NamesNull reports a text that the user has named as a null.
func (r *Rules) NamesNull(text []byte) bool { return slices.Contains(r.nulls, string(text)) }

// NamesNulls reports whether the user has said which texts are null.
func (r *Rules) NamesNulls() bool { return r.nulls != nil }

// KeepsEmptyRows reports whether the user has named the empty text as a null, so that a row of them is a row.
func (r *Rules) KeepsEmptyRows() bool { return slices.Contains(r.nulls, "") }

// AllowPlain reports whether a text that is plain, and that scalar can parse, means just that.
func (r *Rules) AllowPlain() bool { return r.decimalMark != ',' && r.pattern == nil && r.nulls == nil }

// IsPlainNumber is false for a text that may be like 1.234, whose point may set off thousands.
func IsPlainNumber(text []byte) bool {
	return len(text) < len("1.234") || len(text) > len("-123.456") || text[len(text)-4] != '.'
}

// IsPlainText is false for a text that may mean null.
func IsPlainText(text []byte) bool {
	return len(text) > 0 && nullLengths[text[0]]>>len(text)&1 == 0 || !mayBeNull(text) // small enough to be inlined
}

func mayBeNull(text []byte) bool { return commonNull(text) != 0 || IsErrorValue(text) }

// Trim drops the spaces around a text, no-break ones too.
func Trim(text []byte) []byte {
	if n := len(text); n > 0 && text[0]-'!' <= '~'-'!' && text[n-1]-'!' <= '~'-'!' {
		return text
	}
	return bytes.TrimFunc(text, unicode.IsSpace)
}
