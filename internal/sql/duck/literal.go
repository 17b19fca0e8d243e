//go:build cgo

package duck

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

// These patterns match what DuckDB's casts from text would drop or misread.
var (
	belowMicros = base.LazyRegexp(`\.\d{6}0*[1-9]\d*`)
	belowNanos  = base.LazyRegexp(`\.\d{9}0*[1-9]`)
	timeOfDay   = base.LazyRegexp(`\d[ T]+[0:.]*[1-9]`)
	zoneOffset  = base.LazyRegexp(`:[\d.]+ *([+-][0:]*[1-9]|[A-Za-z]+/)`)
	shortYear   = base.LazyRegexp(`^\d\d?[-/ ]`)
	nanosYear   = base.LazyRegexp(`^(1[7-9]|2[01])\d\d-`)
)

// checkLiteral refuses text that DuckDB would round or reinterpret when casting it to a type. An explicit cast is
// refused only for losing digits of a second.
func checkLiteral(text string, t *schema.Type, isExplicit bool) error {
	if loss, wayOut := lossOf(text, t, isExplicit); loss != "" {
		return fmt.Errorf("the value %.80q does not fit %s: %s; %s", text, t, loss, wayOut)
	}
	return nil
}

// lossOf says how a cast would change text, and what to write instead. Both are empty if it would not.
func lossOf(text string, t *schema.Type, isExplicit bool) (loss, wayOut string) {
	trimmed, isClock := strings.TrimSpace(text), t.Kind == schema.Time || t.Kind == schema.Timestamp
	switch {
	case t.Unit == schema.Nano && belowNanos().MatchString(text):
		return "it has digits beyond the nanosecond", "leave them out"
	case t.Unit == schema.Micro && belowMicros().MatchString(text):
		return "SQL has no digits beyond the microsecond here", "leave them out, or for a timestamp column of nanoseconds, " +
			"compare the bare column with a bare string in UTC, as in ts = '2026-01-01T00:00:00.000000500Z'"
	case isExplicit:
	case scalar.IsNumber(t.Kind):
		if err := checkNumber(trimmed, t); err != nil {
			return err.Error(), "write the number that is meant, without quotes"
		}
	case (t.Kind == schema.Date || t.Kind == schema.Timestamp) && shortYear().MatchString(trimmed):
		return "it would be a day in the first century", "write it like '2026-03-01'"
	case t.Kind == schema.Date && timeOfDay().MatchString(text):
		return "its time of day would be lost", "leave that out, or write TIMESTAMP before the string"
	case isClock && t.Zone == "" && zoneOffset().MatchString(text):
		return "its zone would be lost", "leave that out, or write TIMESTAMPTZ before the string"
	}
	return "", ""
}

// floorOf cuts off the part of a time that a type has no room for.
func floorOf(text string, t *schema.Type) string {
	switch {
	case t.Kind == schema.Date && timeOfDay().MatchString(text):
		return text[:timeOfDay().FindStringIndex(text)[0]+1]
	case t.Kind == schema.Timestamp && t.Unit == schema.Micro:
		return belowMicros().ReplaceAllString(text, ".0")
	}
	return text
}

func checkNumber(text string, t *schema.Type) error {
	err := scalar.CheckNumeral(t, []byte(text))
	if err == nil && !t.Kind.IsFloat() {
		_, err = scalar.Parse(nil, t, []byte(text))
	}
	if errors.Is(err, scalar.ErrRange) { // DuckDB reports this error itself
		return nil
	}
	return err
}

// signatureOf returns the same string for texts that checkLiteral, checkWhole and isUTCNanos treat alike, whatever the type.
func signatureOf(text string) string {
	if text = strings.TrimSpace(text); strings.IndexAny(text, "+-.0123456789") != 0 {
		return ""
	}
	_, fraction, _ := strings.Cut(text, ".")
	look := []byte{byte(min(len(strings.TrimRight(fraction, "0")), math.MaxUint8))}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		if strings.ContainsAny(text, "eExX_") {
			return text
		}
		for _, kind := range []schema.Kind{schema.Float32, schema.Float64} {
			look = strconv.AppendBool(look, strings.Contains(text, ".") || fitsFloat([]byte(text), nil, &schema.Type{Kind: kind}))
		}
		return string(strconv.AppendBool(look, scalar.IsCode([]byte(text))))
	}
	patterns := []func() *regexp.Regexp{shortYear, nanosYear}
	if strings.Contains(text, ":") {
		patterns = append(patterns, belowMicros, belowNanos, timeOfDay, zoneOffset)
	}
	for _, pattern := range patterns {
		look = strconv.AppendBool(look, pattern().MatchString(text))
	}
	return string(look)
}

// isUTCNanos reports whether TIMESTAMP_NS reads text as the instant that it means in UTC.
func isUTCNanos(text string) bool {
	return nanosYear().MatchString(text) && !zoneOffset().MatchString(text)
}
