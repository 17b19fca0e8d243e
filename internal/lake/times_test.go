package lake

import (
	"testing"
	"time"

	"lakefs-mount/internal/column/scalar"
)

func TestParseAge(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"2h ago": 2 * time.Hour, "1h30m ago": 90 * time.Minute, "0s ago": 0, "1w2d ago": 9 * 24 * time.Hour,
		"1 second ago": time.Second, "90 minutes ago": 90 * time.Minute, "1 hour ago": time.Hour, "3 days ago": 72 * time.Hour, "2 weeks ago": 14 * 24 * time.Hour,
		"5 min ago": 5 * time.Minute, "30 secs ago": 30 * time.Second, "2 h ago": 2 * time.Hour, "2hrs ago": 2 * time.Hour, "1 hour 30 minutes ago": 90 * time.Minute,
	} {
		if age, isRelative := parseAge(text); !isRelative || age != want {
			t.Errorf("%q is %v (%v), want %v", text, age, isRelative, want)
		}
	}
	for _, text := range []string{"", " ago", "2h", "2 ago", "-2h ago", "1.5h ago", "2M ago", "2 months ago", "1y ago", "2hago", "2h ago ", "2h\n ago", "1234567s ago", "5ms ago", "5 ms ago", "1 5m ago", "1h 30 ago"} {
		if age, isRelative := parseAge(text); isRelative {
			t.Errorf("%q is taken for %v", text, age)
		}
	}
}

// FuzzParseTime expects a relative time to be in the past, to mean the same once it is fixed, and never to be a new tag's name.
func FuzzParseTime(f *testing.F) {
	for _, text := range []string{"2h ago", "1h30m ago", "3 days ago", "999999w999999w ago", "2026-03-01T12:00:00+01:00", "audit"} {
		f.Add(text)
	}
	now := time.Date(2026, 3, 1, 12, 0, 0, 1000, time.FixedZone("", 3600))
	f.Fuzz(func(t *testing.T, text string) {
		at, isTime := ParseTime(text, now)
		if fixed, isFixed := scalar.ParseInstant(FixTime(text, now)); isFixed != isTime || isTime && !fixed.Equal(at) {
			t.Fatalf("%q is %v (%v), but fixed it is %v (%v)", text, at, isTime, fixed, isFixed)
		}
		if IsRelative(text) && (!isTime || at.After(now)) {
			t.Fatalf("%q is %v (%v)", text, at, isTime)
		}
		if isTime && CheckTagName(text) == nil {
			t.Fatalf("%q is a time, and may be a tag's name", text)
		}
	})
}
