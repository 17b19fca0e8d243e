package scalar

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"strconv"
	"time"

	"lakefs-mount/schema"
)

// SecondsPerDay is the length of a day. Leap seconds are not counted.
const SecondsPerDay = 86400

var (
	errNotDate      = errors.New("it is not a date like 2026-03-01")
	errNotTime      = errors.New("it is not a time like 12:30:00")
	errNotTimestamp = errors.New("it is not a timestamp like 2026-03-01T12:30:00")
	errNotDuration  = errors.New("it is not a duration like 90s or 1500ms")
	errNoZone       = errors.New("it has no zone, so its instant is unknown (add Z or an offset, or give --timezone)")
	errHasZone      = errors.New("its zone would be lost")
)

// Rescale converts ticks from one unit to another. It fails if the result would overflow or lose digits.
func Rescale(ticks int64, from, to schema.Unit) (int64, error) {
	if from > to {
		if divisor := int64(from / to); ticks%divisor == 0 {
			return ticks / divisor, nil
		}
		return 0, ErrDigits
	}
	factor := int64(to / from)
	if ticks > math.MaxInt64/factor || ticks < math.MinInt64/factor {
		return 0, ErrRange
	}
	return ticks * factor, nil
}

// Ticks converts an instant or duration to a unit. It fails if the result would overflow or lose digits. nanos is in [0, 1e9).
func Ticks(seconds, nanos int64, unit schema.Unit) (int64, error) {
	fraction, err := Rescale(nanos, schema.Nano, unit)
	if err != nil {
		return 0, err
	}
	if seconds < 0 && fraction > 0 { // keeps the product in range at the lowest instant
		seconds, fraction = seconds+1, fraction-int64(unit)
	}
	whole, err := Rescale(seconds, schema.Second, unit)
	if sum := whole + fraction; err == nil && (sum < whole) == (fraction < 0) {
		return sum, nil
	}
	return 0, ErrRange
}

func formatTemporal(dst []byte, t *schema.Type, ticks int64) []byte {
	if t.Kind == schema.Date {
		return appendDate(dst, ticks)
	}
	unit := int64(t.Unit)
	seconds := FloorDiv(ticks, unit)
	days := FloorDiv(seconds, SecondsPerDay)
	if t.Kind == schema.Timestamp {
		dst = append(appendDate(dst, days), 'T')
	}
	ofDay := int(seconds - days*SecondsPerDay)
	dst = appendTwoDigits(append(appendTwoDigits(append(appendTwoDigits(dst, ofDay/3600), ':'), ofDay/60%60), ':'), ofDay%60)
	if fraction := ticks - seconds*unit; fraction > 0 {
		point := len(dst)
		dst = bytes.TrimRight(strconv.AppendInt(dst, unit+fraction, 10), "0") // the 1 of unit keeps the leading zeros
		dst[point] = '.'
	}
	if t.Kind == schema.Timestamp && t.Zone != "" {
		dst = append(dst, 'Z')
	}
	return dst
}

func appendDate(dst []byte, days int64) []byte {
	date := time.Unix(days*SecondsPerDay, 0).UTC()
	year, month, day := date.Date()
	if year < 0 || year > 9999 {
		return date.AppendFormat(dst, time.DateOnly)
	}
	dst = appendTwoDigits(appendTwoDigits(dst, year/100), year%100)
	return appendTwoDigits(append(appendTwoDigits(append(dst, '-'), int(month)), '-'), day)
}

func appendTwoDigits(dst []byte, n int) []byte { return append(dst, '0'+uint8(n)/10, '0'+uint8(n)%10) }

func parseTemporal(t *schema.Type, text []byte) (int64, error) {
	switch t.Kind {
	case schema.Duration:
		return parseDuration(t.Unit, text)
	case schema.Time:
		seconds, nanos, ok := parseTimeOfDay(text)
		if !ok {
			return 0, errNotTime
		}
		return Ticks(seconds, nanos, t.Unit)
	}
	m, ok := parseDateTime(text)
	switch {
	case !ok && t.Kind == schema.Date:
		return 0, errNotDate
	case !ok:
		return 0, errNotTimestamp
	case m.zoned && t.Zone == "":
		return 0, errHasZone
	case !m.zoned && t.Zone != "":
		return 0, errNoZone
	}
	return InstantTicks(t, m.seconds, m.nanos)
}

// InstantTicks is like Ticks for a date or a timestamp. A date counts days.
func InstantTicks(t *schema.Type, seconds, nanos int64) (int64, error) {
	days := seconds / SecondsPerDay
	switch {
	case t.Kind == schema.Timestamp:
		return Ticks(seconds, nanos, t.Unit)
	case nanos != 0 || seconds%SecondsPerDay != 0:
		return 0, ErrDigits
	case days != int64(int32(days)):
		return 0, ErrRange
	}
	return days, nil
}

var durationUnits = []schema.Unit{schema.Nano, schema.Micro, schema.Milli, schema.Second}

func parseDuration(unit schema.Unit, text []byte) (int64, error) {
	for _, written := range durationUnits {
		count, found := bytes.CutSuffix(text, []byte(written.String()))
		if !found {
			continue
		}
		scale := int(math.Round(math.Log10(float64(unit) / float64(written))))
		negative, magnitude, err := parseScaled(count, scale, 19)
		if errors.Is(err, errNotNumber) {
			break
		}
		if negative {
			magnitude = -magnitude
		}
		if err == nil && magnitude != 0 && negative != (bits.LeadingZeros64(magnitude) == 0) {
			err = ErrRange
		}
		return int64(magnitude), err
	}
	return 0, errNotDuration
}

// ParseInstant reads an ISO 8601 date or timestamp. No zone means UTC.
func ParseInstant(text string) (time.Time, bool) {
	m, ok := parseDateTime([]byte(text))
	return time.Unix(m.seconds, m.nanos).UTC(), ok
}

// dateTime is a parsed ISO 8601 date or timestamp.
type dateTime struct {
	seconds, nanos int64
	hasTime, zoned bool
}

func parseTimeOfDay(text []byte) (seconds, nanos int64, ok bool) {
	s := timeScanner{rest: text}
	seconds, nanos = s.timeOfDay()
	return seconds, nanos, s.done()
}

func parseDateTime(text []byte) (m dateTime, ok bool) {
	if m.seconds, ok = scanCommonDateTime(text); ok {
		m.hasTime = len(text) > dateLength
		return m, true
	}
	s := timeScanner{rest: text}
	m.seconds = s.date()
	if m.hasTime = s.take('T') || s.take(' '); m.hasTime {
		var seconds int64
		seconds, m.nanos = s.timeOfDay()
		m.zoned = len(s.rest) > 0
		m.seconds += seconds - s.offset()
	}
	return m, s.done()
}

// timeScanner reads the components of a timestamp. After one fails, failed stays set.
type timeScanner struct {
	rest   []byte
	failed bool
}

func (s *timeScanner) done() bool { return !s.failed && len(s.rest) == 0 }

func (s *timeScanner) take(c byte) bool {
	found := len(s.rest) > 0 && s.rest[0] == c
	if found {
		s.rest = s.rest[1:]
	}
	return found
}

func (s *timeScanner) require(ok bool) { s.failed = s.failed || !ok }

func (s *timeScanner) number(minDigits, maxDigits int, limit int64) (n int64) {
	i := 0
	for ; i < maxDigits && i < len(s.rest) && isDigit(s.rest[i]); i++ {
		n = n*10 + int64(s.rest[i]-'0')
	}
	s.rest = s.rest[i:]
	s.require(i >= minDigits && n <= limit)
	return n
}

func (s *timeScanner) date() (seconds int64) {
	sign := int64(1)
	if s.take('-') {
		sign = -1
	}
	year := sign * s.number(4, 9, math.MaxInt32)
	s.require(s.take('-'))
	month := s.number(2, 2, 12)
	s.require(s.take('-'))
	day := s.number(2, 2, 31)
	days, exists := civilDays(year, month, day)
	s.require(exists)
	return days * SecondsPerDay
}

func (s *timeScanner) timeOfDay() (seconds, nanos int64) {
	seconds = 3600 * s.number(2, 2, 23)
	s.require(s.take(':'))
	seconds += 60 * s.number(2, 2, 59)
	if s.take(':') {
		seconds += s.number(2, 2, 59)
		if s.take('.') || s.take(',') {
			before := len(s.rest)
			nanos = s.number(1, 9, math.MaxInt32)
			nanos *= int64(powersOfTen[9-(before-len(s.rest))])
		}
	}
	return seconds, nanos
}

func (s *timeScanner) offset() (seconds int64) {
	if len(s.rest) == 0 || s.take('Z') {
		return 0
	}
	negative := s.take('-')
	s.require(negative || s.take('+'))
	seconds = 3600 * s.number(2, 2, 23)
	if s.take(':') || len(s.rest) > 0 {
		seconds += 60 * s.number(2, 2, 59)
	}
	if negative {
		return -seconds
	}
	return seconds
}

// FloorDiv divides and rounds down, so that a time before 1970 stays in its own second or day. b must be positive.
func FloorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
