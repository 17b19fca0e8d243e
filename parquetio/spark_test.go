package parquetio

import (
	"testing"
	"time"

	"github.com/parquet-go/parquet-go/format"
)

// The Julian calendar is stepped through a day at a time, back from its last one.
func TestAnOldDayKeepsItsDate(t *testing.T) {
	year, month, dayOfMonth := 1582, time.October, 4
	for day := int64(firstGregorianDay - 1); year > -1000; day-- {
		if got, want := rebaseDay(day), time.Date(year, month, dayOfMonth, 0, 0, 0, 0, time.UTC); got*86400 != want.Unix() {
			t.Fatalf("day %d, which is %d-%d-%d, became %s", day, year, month, dayOfMonth, time.Unix(got*86400, 0).UTC())
		}
		if dayOfMonth--; dayOfMonth == 0 {
			if month--; month == 0 {
				year, month = year-1, time.December
			}
			dayOfMonth = time.Date(2000+year&3, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
		}
	}
	if got := rebaseDay(firstGregorianDay); got != firstGregorianDay {
		t.Errorf("1582-10-15 became day %d", got)
	}
}

func TestAnOldInstantKeepsItsTimeOfDay(t *testing.T) {
	const julianMidnight = -141704 * 86400 // of 1582-01-01, in UTC
	for _, c := range []struct {
		zone   string
		stored int64
		want   string
	}{
		{"", julianMidnight, "1582-01-01T00:00:00Z"},
		{"+08:00", julianMidnight, "1582-01-01T00:00:00Z"},
		{"America/Los_Angeles", julianMidnight + 8*3600, "1582-01-01T07:52:58Z"},
		{"PST", julianMidnight + 8*3600, "1582-01-01T07:52:58Z"},
		{"UTC", firstGregorianDay*86400 - 1, "1582-10-04T23:59:59Z"},
		{"GMT+8", firstGregorianDay*86400 - 1, "1582-10-14T23:59:59Z"},
		{"GMT-03:30", firstGregorianDay*86400 + 3*3600 + 1799, "1582-10-05T03:29:59Z"},
		{"Europe/Paris", firstModernSecond - 86400, "1899-12-31T00:50:39Z"},
		{"Europe/Paris", firstModernSecond, "1900-01-01T00:00:00Z"},
	} {
		if got := time.Unix(zoneNamed(c.zone).rebaseSecond(c.stored), 0).UTC().Format(time.RFC3339); got != c.want {
			t.Errorf("%d in %q became %s, want %s", c.stored, c.zone, got, c.want)
		}
	}
}

func TestTheFooterTellsTheCalendar(t *testing.T) {
	const bySpark, byArrow = "parquet-mr version 1.10.1", "parquet-cpp-arrow version 25.0.0"
	for _, c := range []struct {
		createdBy, version, key string
		isOld, isOldInt96       bool
	}{
		{bySpark, "2.4.8", "", true, true},
		{bySpark, "3.0.1", "", false, true},
		{bySpark, "3.1.0", "", false, false},
		{bySpark, "10.0.0", "", false, false},
		{bySpark, "3.4.0", sparkLegacyDateTimeKey, true, false},
		{bySpark, "3.4.0", sparkLegacyInt96Key, false, true},
		{bySpark, "", sparkSchemaKey, true, true},
		{bySpark, "", "parquet.avro.schema", false, false},
		{byArrow, "", sparkSchemaKey, false, false},
	} {
		f := File{physical: []physical{{kind: format.Int32}, {kind: format.Int96}}}
		f.footer.CreatedBy, f.footer.KeyValueMetadata = c.createdBy, []format.KeyValue{{Key: c.key}}
		if c.version != "" {
			f.footer.KeyValueMetadata = append(f.footer.KeyValueMetadata, format.KeyValue{Key: sparkVersionKey, Value: c.version})
		}
		if f.hasJulianCalendar(0) != c.isOld || f.hasJulianCalendar(1) != c.isOldInt96 {
			t.Errorf("%+v: got %t and %t", c, f.hasJulianCalendar(0), f.hasJulianCalendar(1))
		}
	}
}
