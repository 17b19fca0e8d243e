package spelling

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// dateOrder is the order of day, month and year in an all-numeric date.
type dateOrder uint8

const (
	unknownOrder dateOrder = iota
	dayFirst
	monthFirst
	yearFirst
	mixedOrder // the file has more than one
)

// dateTime is a date, a time of day or both, split into fields but not yet validated.
type dateTime struct {
	year, month, day     int
	hour, minute, second int
	nanos, offset        int
	hasDate, hasTime     bool
	hasSeconds, zoned    bool

	// swappable marks an all-numeric date that ends in its year. It is stored day first until arrange is called.
	swappable       bool
	shortYear       bool
	leadsWithNumber bool
	separator       string
}

var (
	months   = strings.Fields("january february march april may june july august september october november december")
	weekdays = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
)

// name reads one of the names, whole or abbreviated, and returns its position from 1, or 0 if none comes next.
func (s *scanner) name(names []string) int {
	ahead := *s
	word := ahead.span(len(ahead.rest), isLetter)
	place := 1 + slices.IndexFunc(names, func(name string) bool {
		return len(word) >= 3 && len(word) <= len(name) && bytes.EqualFold(word, []byte(name[:len(word)]))
	})
	if place > 0 {
		s.rest = ahead.rest
		s.take(".")
	}
	return place
}

// scanDateTime parses the common forms of dates and times.
func scanDateTime(text []byte) (t dateTime, ok bool) {
	s := scanner{text}
	if s.name(weekdays) > 0 {
		s.take(",")
		s.spaces()
	}
	if ahead := s; len(ahead.digits()) > 0 && ahead.peek() == ':' {
		ok = s.timeOfDay(&t)
		return t, ok && len(s.rest) == 0 && !t.zoned
	}
	ok = s.date(&t) && s.restOfDateTime(&t)
	return t, ok
}

// restOfDateTime reads the time of day that may follow a date, and reports whether the text ends there.
func (s *scanner) restOfDateTime(t *dateTime) bool {
	if len(s.rest) == 0 {
		return true
	}
	separated := s.take("T", ",") != ""
	separated = s.spaces() || separated
	return separated && !t.hasTime && s.timeOfDay(t) && len(s.rest) == 0
}

func (s *scanner) date(t *dateTime) bool {
	t.hasDate = true
	if t.month = s.name(months); t.month > 0 { // Apr 3, 2026
		t.separator = s.take(" ", "-", "/")
		t.day, _ = s.number(2)
		s.take("st", "nd", "rd", "th")
		return s.take(", ", ",", t.separator) != "" && s.year(t)
	}
	first, length := s.number(4)
	s.take("st", "nd", "rd", "th")
	if t.separator = s.take(". ", "-", "/", ".", " "); t.separator == "" || length == 0 || length == 3 {
		return false
	}
	if t.month = s.name(months); t.month > 0 {
		if s.take(", ", t.separator, " ") == "" {
			return false
		}
	} else if t.month, _ = s.number(2); t.separator == " " || s.take(t.separator) == "" {
		return false
	} else {
		t.swappable = length < 4
	}
	if length == 4 {
		t.year = first
		t.day, _ = s.number(2)
		return true
	}
	t.day, t.leadsWithNumber = first, true
	return s.year(t)
}

func (s *scanner) year(t *dateTime) bool {
	var length int
	t.year, length = s.number(4)
	t.shortYear = length == 2
	return length == 2 || length == 4
}

func (s *scanner) timeOfDay(t *dateTime) bool {
	var length int
	if t.hour, length = s.number(2); length == 0 || s.take(":") == "" {
		return false
	}
	if t.minute, length = s.number(2); length != 2 {
		return false
	}
	if t.hasTime, t.hasSeconds = true, s.take(":") != ""; t.hasSeconds {
		if t.second, length = s.number(2); length != 2 || s.take(".", ",") != "" && !s.fraction(t) {
			return false
		}
	}
	s.spaces()
	if !s.halfOfDay(t) {
		return false
	}
	s.spaces()
	return len(s.rest) == 0 || s.zone(t)
}

func (s *scanner) fraction(t *dateTime) bool {
	nanos, length := s.number(9)
	t.nanos = nanos * int(math.Pow10(9-length))
	return length > 0
}

func (s *scanner) halfOfDay(t *dateTime) bool {
	half, hour := s.take("AM", "am", "a.m.", "PM", "pm", "p.m."), t.hour
	if half == "" {
		return true
	}
	if t.hour %= 12; half[0]|0x20 == 'p' {
		t.hour += 12
	}
	return hour >= 1 && hour <= 12
}

func (s *scanner) zone(t *dateTime) bool {
	t.zoned = true
	isNamed := s.take("Z", "z", "UTC", "GMT") != ""
	sign := s.take("+", "-", "\u2212")
	if sign == "" {
		return isNamed
	}
	hours, length := s.number(2)
	s.take(":")
	minutes, more := s.number(2)
	if t.offset = 3600*hours + 60*minutes; sign != "+" {
		t.offset = -t.offset
	}
	return (length == 2 || isNamed && length == 1) && more != 1 && hours < 24 && minutes < 60
}

// orderEvidence returns what the date proves about its file's date order.
func (t *dateTime) orderEvidence() evidence {
	switch {
	case t.swappable && !t.shortYear && t.day > 12:
		return sawDayFirst
	case t.swappable && !t.shortYear && t.month > 12:
		return sawMonthFirst
	}
	return 0
}

// arrange assigns the day, month and year under a date order. A two-digit year falls in the hundred years from firstYear on.
func (t *dateTime) arrange(o dateOrder, firstYear int) {
	switch {
	case o == monthFirst && t.swappable:
		t.day, t.month = t.month, t.day
	case o == yearFirst && t.shortYear && t.leadsWithNumber:
		t.day, t.year = t.year, t.day
	}
	if t.shortYear {
		t.year = firstYear + (t.year+100-firstYear%100)%100
	}
	t.swappable, t.shortYear = false, false
}

// wall returns an arranged value's wall time as UTC, and whether its day exists. A time of day gets an arbitrary date.
func (t *dateTime) wall() (_ time.Time, exists bool) {
	if !t.hasDate {
		t.year, t.month, t.day = 2000, 1, 1
	}
	wall := time.Date(t.year, time.Month(t.month), t.day, t.hour, t.minute, t.second, t.nanos, time.UTC)
	return wall, int(wall.Month()) == t.month && wall.Day() == t.day
}

var errNoSuchTime = errors.New("there is no such date or time")

// appendTo appends the canonical form of an arranged value. zone, if not nil, applies to a value that has no offset.
func (t *dateTime) appendTo(dst []byte, zone *time.Location) ([]byte, error) {
	wall, exists := t.wall()
	if !exists || t.hour > 23 || t.minute > 59 || t.second > 59 {
		return dst, errNoSuchTime
	}
	switch {
	case !t.hasDate:
		return wall.AppendFormat(dst, "15:04:05.999999999"), nil
	case t.zoned:
		return wall.Add(-time.Duration(t.offset)*time.Second).AppendFormat(dst, time.RFC3339Nano), nil
	case zone != nil:
		instant, err := inZone(wall, zone)
		return instant.AppendFormat(dst, time.RFC3339Nano), err
	case t.hasTime:
		dst = wall.AppendFormat(dst, time.RFC3339Nano)
		return dst[:len(dst)-1], nil
	}
	return wall.AppendFormat(dst, time.DateOnly), nil
}

// inZone returns the instant at which a zone's clocks show a wall time. It fails if they skip or repeat that time.
func inZone(wall time.Time, zone *time.Location) (instant time.Time, err error) {
	found := false
	for _, around := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(around).In(zone).Zone()
		candidate := wall.Add(-time.Duration(offset) * time.Second)
		if _, then := candidate.In(zone).Zone(); then != offset {
			continue
		}
		if found && !candidate.Equal(instant) {
			return instant, fmt.Errorf("the clocks in %s showed it twice (add its offset)", zone)
		}
		instant, found = candidate, true
	}
	if !found {
		return instant, fmt.Errorf("the clocks in %s skipped it", zone)
	}
	return instant, nil
}
