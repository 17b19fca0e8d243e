package spelling

import (
	"cmp"
	"fmt"
	"strconv"
)

// SetCentury names the first of the hundred years that a year of two digits may be.
func (r *Rules) SetCentury(year string) (err error) {
	if r.century, err = strconv.Atoi(year); err != nil || r.century < 1000 || r.century > 9900 {
		return fmt.Errorf("%q is not the first of a hundred years; use a year of four digits, as 1900 for 1900 to 1999, or 1950 for 1950 to 2049", year)
	}
	return nil
}

const posixFirstYear = 1969

func (r *Rules) firstYear() int { return cmp.Or(r.century, posixFirstYear) }

// centuryAdvice goes on from advice to give --date-format.
func (r *Rules) centuryAdvice() string {
	if r.century != 0 {
		return ""
	}
	return fmt.Sprintf(", and unless the years are in %d to %d, give the first of their hundred, as in --century 1900", r.firstYear(), r.firstYear()+99)
}

// needsOrder reports a date with a year of two digits, when the user has not said where that stands.
func (p *Profile) needsOrder(r *Rules) bool { return p.shortYear.Text != "" && r.order == unknownOrder }

var shortYearOrders = []struct {
	name     string
	order    dateOrder
	ruledOut evidence
}{{"mdy", monthFirst, notMonthFirst}, {"dmy", dayFirst, notDayFirst}, {"ymd", yearFirst, notYearFirst}}

// possibleOrders returns an order in which a date with a year of two digits exists, and those that it rules out.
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

// orderFlags returns the flags under which all the column's years of two digits give dates.
func (p *Profile) orderFlags() (flags []string) {
	for _, o := range shortYearOrders {
		if p.evidence&o.ruledOut == 0 {
			flags = append(flags, "--date-format "+o.name)
		}
	}
	return flags
}
