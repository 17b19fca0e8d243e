// Package spelling parses values as people and spreadsheets write them, under locale conventions: 1.234,5, 3 Apr 2026, yes, N/A.
//
// It rewrites each value into the canonical form that package scalar parses, so nothing is rounded. If a text
// has two meanings, the other values in its column decide, or else those in its file. If they do not, the value
// is refused with the option that would resolve it. Nothing is guessed, and the machine's locale plays no part.
//
// A Profiler builds a Profile of each column. Conventions combine a file's profiles into a ColumnFormat for each
// column, by which a Parser reads the values. Rules are the user's overrides.
package spelling

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Syntax is how a value is written in its file, which limits what it can mean.
type Syntax uint8

// The kinds of Syntax.
const (
	Unquoted   Syntax = iota // a CSV cell with no quotes, or with quotes that mean nothing
	Quoted                   // a CSV cell in quotes
	SheetText                // a spreadsheet's text cell
	JSONString               // a string in JSON
	Typed                    // typed by its format, such as a JSON number, and already in canonical form
)

// Rules are the user's options for single values. The zero value leaves every convention to be detected.
type Rules struct {
	Nulls        []string // the texts that --null lists; if not nil, they replace commonNulls
	LooseNumbers bool     // --numbers loose is set
	RawFormulas  bool     // --formulas raw is set, so Unescape leaves every text as it is

	decimalMark byte
	order       dateOrder
	pattern     pattern
	zone        *time.Location
	century     int // the first year of the window for two-digit years, or 0
}

// SetDecimal sets the decimal mark.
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

// SetTimezone sets the zone of timestamps that have no offset.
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

// IsNull reports whether a text means null in a column that is not text.
func (r *Rules) IsNull(text []byte) bool {
	if r.Nulls == nil || len(text) == 0 || string(text) == `\N` {
		return mayBeNull(text)
	}
	return r.NamesNull(text) || IsErrorValue(text)
}

// NamesNull reports whether --null lists a text.
func (r *Rules) NamesNull(text []byte) bool {
	return r.Nulls != nil && slices.Contains(r.Nulls, string(text))
}

// AllowPlain reports whether a value that passes IsPlainNumber or IsPlainText can be parsed directly, as no option changes its meaning.
func (r *Rules) AllowPlain() bool { return r.decimalMark != ',' && r.pattern == nil && r.Nulls == nil }

// IsPlainNumber is false for a text shaped like 1.234, whose point may separate thousands.
func IsPlainNumber(text []byte) bool {
	return len(text) < len("1.234") || len(text) > len("-123.456") || text[len(text)-4] != '.'
}

// IsPlainText is false for a text that may mean null.
func IsPlainText(text []byte) bool {
	return len(text) > 0 && nullLengths[text[0]]>>len(text)&1 == 0 || !mayBeNull(text) // small enough to be inlined
}

func mayBeNull(text []byte) bool { return commonNull(text) != 0 || IsErrorValue(text) }

// Trim removes the spaces around a text, including no-break spaces.
func Trim(text []byte) []byte {
	if n := len(text); n > 0 && text[0]-'!' <= '~'-'!' && text[n-1]-'!' <= '~'-'!' {
		return text
	}
	return bytes.TrimFunc(text, unicode.IsSpace)
}
