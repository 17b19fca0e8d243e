package spelling

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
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

// SetCentury sets the first year of the hundred-year window for two-digit years.
func (r *Rules) SetCentury(year string) (err error) {
	if r.century, err = strconv.Atoi(year); err != nil || r.century < 1000 || r.century > 9900 {
		return fmt.Errorf("%q is not the first of a hundred years; use a year of four digits, as 1900 for 1900 to 1999, or 1950 for 1950 to 2049", year)
	}
	return nil
}

const posixFirstYear = 1969

func (r *Rules) firstYear() int { return cmp.Or(r.century, posixFirstYear) }

// centuryAdvice returns the clause that follows advice to give --date-format.
func (r *Rules) centuryAdvice() string {
	if r.century != 0 {
		return ""
	}
	return fmt.Sprintf(", and unless the years are in %d to %d, give the first of their hundred, as in --century 1900", r.firstYear(), r.firstYear()+99)
}

// needsOrder reports whether the column has a two-digit year, and the user has not given the date order.
func (p *Profile) needsOrder(r *Rules) bool { return p.shortYear.Text != "" && r.order == unknownOrder }

var shortYearOrders = []struct {
	name     string
	order    dateOrder
	ruledOut evidence
}{{"mdy", monthFirst, notMonthFirst}, {"dmy", dayFirst, notDayFirst}, {"ymd", yearFirst, notYearFirst}}

// possibleOrders returns one order under which a date with a two-digit year is valid, and the orders under which it is not.
func (t *dateTime) possibleOrders(r *Rules) (possible dateOrder, ruledOut evidence) {
	var buffer [40]byte
	for _, o := range shortYearOrders {
		arranged, canApply := *t, o.order == monthFirst && (t.swappable || !t.leadsWithNumber) || o.order != monthFirst && t.leadsWithNumber
		arranged.arrange(o.order, r.firstYear())
		if _, err := arranged.appendTo(buffer[:0], nil); err != nil || !canApply {
			ruledOut |= o.ruledOut
		} else {
			possible = cmp.Or(possible, o.order)
		}
	}
	return possible, ruledOut
}

// orderFlags returns the --date-format flags under which all the column's dates with two-digit years are valid.
func (p *Profile) orderFlags() (flags []string) {
	for _, o := range shortYearOrders {
		if p.evidence&o.ruledOut == 0 {
			flags = append(flags, "--date-format "+o.name)
		}
	}
	return flags
}

// orderFor returns the user's date order, if it can apply to this date.
func (r *Rules) orderFor(t *dateTime) dateOrder {
	if r.order == yearFirst && !t.shortYear {
		return unknownOrder
	}
	return r.order
}

func (r *Rules) scanDateTime(text []byte) (dateTime, bool) {
	if t, ok := r.pattern.scan(text); ok {
		return t, true
	}
	return scanDateTime(text)
}
