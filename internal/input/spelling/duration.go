package spelling

import (
	"fmt"
	"strconv"

	"lakefs-mount/internal/base"
)

var durationForm = base.LazyRegexp(`^(?:(-?\d{1,9}) days?(?:$|,? ))?(?:([+-]?)(\d{1,9}):([0-5]\d):([0-5]\d)(?:[.,](\d{1,9}))?)?$`)

// normalizeDuration returns the canonical form of 26:30:00, or of 1 days 02:30:00 as pandas, Python and
// PostgreSQL write it. It returns nil for any other text.
func normalizeDuration(dst, text []byte) []byte {
	parts := durationForm().FindStringSubmatch(string(text))
	if parts == nil {
		return nil
	}
	value := func(digits string) int64 {
		n, _ := strconv.ParseInt(digits, 10, 64) // an absent part is 0
		return n
	}
	seconds, nanos := 3600*value(parts[3])+60*value(parts[4])+value(parts[5]), value((parts[6] + "000000000")[:9])
	if parts[2] == "-" {
		seconds, nanos = -seconds, -nanos
	}
	switch seconds += 24 * 3600 * value(parts[1]); {
	case seconds < 0 && nanos > 0:
		seconds, nanos = seconds+1, nanos-1e9
	case seconds > 0 && nanos < 0:
		seconds, nanos = seconds-1, nanos+1e9
	}
	if seconds < 0 || nanos < 0 {
		dst, seconds, nanos = append(dst, '-'), -seconds, -nanos
	}
	return fmt.Appendf(dst, "%d.%09ds", seconds, nanos)
}
