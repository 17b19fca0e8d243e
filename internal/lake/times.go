package lake

import (
	"context"
	"fmt"
	"strings"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/meta"
)

// TimeExamples shows, in a message, how a time is written.
const TimeExamples = `2026-03-01, 2026-03-01T12:00:00Z or "2h ago"`

// agePart matches a count and its unit, with the space before the next part. One letter takes no plural, as ms is not minutes.
var agePart = base.LazyRegexp(`(\d+) ?(?:(?:(s)ec(?:ond)?|(m)in(?:ute)?|(h)(?:ou)?r|(d)ay|(w)eek)s?|([smhdw]))(?: \b)?`)

// parseAge parses a relative time, such as "2h ago", "1h30m ago" or "1 day 5 min ago", and returns how long ago that is.
// A day has 24 hours. Months and years have no fixed length, and are not units.
func parseAge(text string) (age time.Duration, isRelative bool) {
	length, isRelative := strings.CutSuffix(text, " ago")
	if !isRelative {
		return 0, false
	}
	age, err := ParseRetention(agePart().ReplaceAllString(length, "$1$2$3$4$5$6$7"))
	return age, err == nil
}

// IsRelative reports whether a text is a relative time, which names another moment each time that it is used.
func IsRelative(text string) bool {
	_, isRelative := parseAge(text)
	return isRelative
}

// ParseTime parses an ISO 8601 date or timestamp, or a relative time. now should be by the lake's clock, which dates the commits.
// Earlier releases let a tag look like a relative time, so a caller that also takes tags looks for the tag first.
func ParseTime(text string, now time.Time) (at time.Time, isTime bool) {
	if age, isRelative := parseAge(text); isRelative {
		return now.Add(-age).UTC(), true
	}
	return scalar.ParseInstant(text)
}

// FixTime turns a relative time into the timestamp that it means now. It returns any other text unchanged.
func FixTime(text string, now time.Time) string {
	if age, isRelative := parseAge(text); isRelative {
		return Timestamp{now.Add(-age)}.String()
	}
	return text
}

// Now returns the time by the lake's clock, which is the server's if the metadata is in PostgreSQL.
func (l *Lake) Now(ctx context.Context) (time.Time, error) {
	return meta.Query(ctx, l, func(tx *meta.Tx) (time.Time, error) { return tx.Now(), nil })
}

// CheckTagName refuses a name that a new tag cannot have.
func CheckTagName(name string) error {
	if !IsTag(name) || IsRelative(name) || strings.Contains(name, "..") || strings.HasSuffix(name, ".") {
		return fmt.Errorf("%.140q cannot be a tag's name: it would be taken for a version, a time or a range; choose another, such as release-3", name)
	}
	return CheckName(name, "tag")
}
