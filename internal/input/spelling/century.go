package spelling

import (
	"cmp"
	"fmt"
	"strconv"
)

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
