package parquetio

import (
	"cmp"
	"strconv"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/scalar"
)

// Java's old classes count days in the Julian calendar before 1582-10-15, and give a zone its present
// standard offset before 1900. Parquet uses the Gregorian calendar throughout, and a zone's true history.
// To rebase a value is to keep the date and time of day that its writer saw, and count them as Parquet does.
//
// A zone's history comes from this machine's time zone database. Where Spark's own tables differ, a timestamp before 1900
// differs by as much: with Spark 4.1, by an hour in Casablanca, 20 minutes in Amsterdam and 4 minutes in Manila.
const (
	firstGregorianDay = -141427     // 1582-10-15
	firstModernSecond = -2208988800 // 1900-01-01T00:00:00Z
)

// rebaseDay converts a Julian day to the Gregorian day with the same date. Like Spark, it turns a Julian-only February 29 into March 1.
func rebaseDay(day int64) int64 {
	const marchOfYearZero, daysInFourYears = -719470, 1461
	if day >= firstGregorianDay {
		return day
	}
	year := scalar.FloorDiv(4*(day-marchOfYearZero)+3, daysInFourYears) // from March, so that a leap day comes last
	return day + 2 - scalar.FloorDiv(year, 100) + scalar.FloorDiv(year, 400)
}

// writerZone is the time zone of the session that wrote a file.
type writerZone struct {
	location *time.Location
	standard int64 // its present offset outside daylight saving time, in seconds
}

var gmtOffset = base.LazyRegexp(`^GMT([+-])(\d\d?):?(\d\d)?$`)

// javaZones maps the abbreviations that Java accepts as zones, and that tzdata lacks, to their full names.
var javaZones = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires", "ART": "Africa/Cairo",
	"AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka", "CAT": "Africa/Harare", "CNT": "America/St_Johns",
	"CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa", "ECT": "Europe/Paris", //nolint:misspell // Java's name
	"IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan",
	"NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
	"PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
}

// zoneNamed resolves a zone's name as java.util.TimeZone does. An unknown name, such as "+08:00", means UTC.
func zoneNamed(name string) *writerZone {
	name = cmp.Or(javaZones[name], name)
	z := &writerZone{location: time.UTC}
	if match := gmtOffset().FindStringSubmatch(name); match != nil {
		hours, _ := strconv.Atoi(match[1] + match[2])
		minutes, _ := strconv.Atoi(match[1] + "0" + match[3])
		z.location = time.FixedZone(name, 60*(60*hours+minutes))
	} else if location, err := time.LoadLocation(name); err == nil && name != "Local" {
		z.location = location
	}
	const january, july = 2082758400, 2098483200 // in 2036, the last year that Java's tables cover
	z.standard = min(z.offsetAt(january), z.offsetAt(july))
	return z
}

func (z *writerZone) offsetAt(second int64) int64 {
	_, offset := time.Unix(second, 0).In(z.location).Zone()
	return int64(offset)
}

// rebaseSecond rebases an instant. If the zone repeated or skipped its time of day, the later instant is chosen.
func (z *writerZone) rebaseSecond(second int64) int64 {
	if second >= firstModernSecond {
		return second
	}
	wall := second + z.standard
	day := scalar.FloorDiv(wall, scalar.SecondsPerDay)
	wall += (rebaseDay(day) - day) * scalar.SecondsPerDay
	if after := z.offsetAt(wall + scalar.SecondsPerDay); z.offsetAt(wall-after) == after {
		return wall - after
	}
	return wall - z.offsetAt(wall-scalar.SecondsPerDay)
}
