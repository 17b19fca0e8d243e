package spelling

import (
	"bytes"
	"fmt"
	"strings"
)

// pattern is a date format, with the directives of strftime.
type pattern []byte

const directives = "YymdbBaAHIMSfpz%"

var (
	orders = map[string]dateOrder{"dmy": dayFirst, "mdy": monthFirst, "ymd": yearFirst}

	// Longer spellings come first, and a colon tells minutes from months.
	fromLetters = strings.NewReplacer("yyyy", "%Y", "yy", "%y", ":mm", ":%M", "hhmm", "%H%M", "mmmm", "%b", "mmm", "%b", "mm", "%m",
		"m", "%m", "dd", "%d", "d", "%d", "hh", "%H", "h", "%H", "ss", "%S", "t", "T")
	fromShortcuts = strings.NewReplacer("%%", "%%", "%F", "%Y-%m-%d", "%T", "%H:%M:%S", "%-", "%", "%e", "%d")
)

// SetDateFormat accepts an order like dmy, or a pattern like %d/%m/%Y or DD/MM/YYYY.
func (r *Rules) SetDateFormat(format string) error {
	if o, isOrder := orders[strings.ToLower(format)]; isOrder {
		r.order, r.pattern = o, nil
		return nil
	}
	p := fromShortcuts.Replace(format)
	if !strings.Contains(format, "%") {
		p = fromLetters.Replace(strings.ToLower(format))
	}
	var parts string
	for i := 0; i < len(p); i++ {
		if p[i] != '%' {
			continue
		}
		if i++; i == len(p) || !strings.Contains(directives, p[i:i+1]) {
			return fmt.Errorf("the date format %q has an unknown directive; after %%, use one of the letters %s", format, directives)
		}
		parts += map[byte]string{'Y': "y", 'y': "y", 'm': "m", 'b': "m", 'B': "m", 'd': "d"}[p[i]]
	}
	if len(parts) != 3 || !strings.Contains(parts, "y") || !strings.Contains(parts, "m") || !strings.Contains(parts, "d") {
		return fmt.Errorf("%q is not a date format; use dmy, mdy, ymd, or a pattern with a day, a month and a year, like %%d/%%m/%%Y", format)
	}
	r.order, r.pattern = orders[parts], pattern(p)
	return nil
}

// scan parses a text by the pattern. A time of day may follow if the pattern has none.
func (p pattern) scan(text []byte) (t dateTime, ok bool) {
	s := scanner{text}
	t.hasDate, ok = true, len(p) > 0
	for i := 0; ok && i < len(p); i++ {
		if p[i] == '%' {
			if i++; p[i] != '%' {
				// Numbers with no separator between them must have their full width.
				ok = s.directive(&t, p[i], bytes.HasPrefix(p[i+1:], []byte("%")) || i >= 3 && p[i-3] == '%')
				continue
			}
		}
		ok = s.take(string(p[i:i+1])) != ""
	}
	ok = ok && s.restOfDateTime(&t)
	return t, ok
}

func (s *scanner) directive(t *dateTime, letter byte, isPacked bool) bool {
	part := func(into *int) bool {
		n, length := s.number(2)
		*into = n
		return length == 2 || length == 1 && !isPacked
	}
	switch letter {
	case 'Y':
		return s.year(t) && !t.shortYear
	case 'y':
		t.shortYear, isPacked = true, true
		return part(&t.year)
	case 'm':
		return part(&t.month)
	case 'd':
		return part(&t.day)
	case 'b', 'B':
		t.month = s.name(months)
		return t.month > 0
	case 'a', 'A':
		return s.name(weekdays) > 0
	case 'H', 'I':
		t.hasTime = true
		return part(&t.hour)
	case 'M':
		return part(&t.minute)
	case 'S':
		return part(&t.second)
	case 'f':
		return s.fraction(t)
	case 'p':
		return s.halfOfDay(t)
	}
	return s.zone(t)
}
