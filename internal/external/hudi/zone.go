package hudi

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
)

// writerZone is the time zone of a table's instants. Its zero value is UTC. All writers of a table are taken to share one zone.
//
// By default, Hudi names instants by its writer's local time, and records no zone. But Java puts the local date and the zone's
// abbreviation atop hoodie.properties, under a comment in which Hudi gives the same moment in UTC. A common abbreviation gives a zone with
// its daylight saving, and any other gives the offset between the two dates. Without these comments, instants are UTC.
type writerZone struct {
	// zones are the zones that fit those dates, the likeliest first. They tell when daylight saving applies.
	zones []string
	// offset, in seconds, applies if no zone fits.
	offset int
	// isGuess means that the zones are known only by an abbreviation that stands for several offsets.
	isGuess bool
}

// knownZones has a zone for each meaning of the abbreviations that the IANA database and Java share. Where two zones agree for half of the
// year, the more common zone is first.
var knownZones = strings.Fields(`Etc/GMT America/Los_Angeles America/Denver America/Phoenix America/Chicago America/Mexico_City
	America/New_York America/Panama America/Halifax America/Puerto_Rico America/St_Johns America/Anchorage Pacific/Honolulu
	Europe/London Europe/Lisbon Europe/Berlin Africa/Algiers Europe/Athens Africa/Cairo Europe/Moscow Africa/Johannesburg
	Africa/Lagos Africa/Nairobi Asia/Kolkata Asia/Jerusalem Europe/Dublin Asia/Karachi Asia/Jakarta Asia/Shanghai Asia/Hong_Kong
	Asia/Seoul Asia/Tokyo Australia/Perth Australia/Adelaide Australia/Darwin Australia/Sydney Australia/Brisbane Pacific/Auckland`)

// javaZones has zones whose abbreviations only Java knows.
var javaZones = map[string]string{
	"BRT": "America/Sao_Paulo", "BRST": "America/Sao_Paulo", "CLT": "America/Santiago", "CLST": "America/Santiago",
	"ART": "America/Argentina/Buenos_Aires", "COT": "America/Bogota", "TRT": "Europe/Istanbul", "GST": "Asia/Dubai",
	"ICT": "Asia/Bangkok", "SGT": "Asia/Singapore", "MYT": "Asia/Kuala_Lumpur", "PHT": "Asia/Manila",
}

var (
	localDate = base.LazyRegexp(`(?m)^#\w{3} (\w{3} \d\d [\d:]{8}) (\S+) (\d{4})\r?$`)
	// Hudi 0.10 gives milliseconds when it updates the file, and no such date when it creates it.
	utcDate = base.LazyRegexp(`\A#(?:Updated at|Properties saved on) (\d\S+)`)
)

// writerZoneOf reads the comments of hoodie.properties.
func writerZoneOf(file []byte) (z writerZone) {
	parts := localDate().FindStringSubmatch(string(file))
	if parts == nil || parts[2] == "UTC" {
		return z
	}
	abbreviation := parts[2]
	wall, err := time.Parse("Jan 02 15:04:05 2006", parts[1]+" "+parts[3])
	if err != nil {
		return z
	} else if fixed, err := time.Parse("GMT-07:00", abbreviation); err == nil {
		_, z.offset = fixed.Zone()
		return z
	}
	offset, isKnown := offsetOf(wall, file)
	if z.offset = offset; javaZones[abbreviation] != "" {
		z.zones = []string{javaZones[abbreviation]}
		return z
	}
	offsets := map[time.Time]bool{}
	for _, place := range knownZones {
		for _, moment := range momentsIn(place, wall) {
			if name, its := moment.Zone(); name == abbreviation && (!isKnown || its == offset) {
				z.zones, offsets[moment.UTC()] = append(z.zones, place), true
			}
		}
	}
	z.isGuess = len(offsets) > 1
	return z
}

// offsetOf returns the difference between the local date in hoodie.properties and the UTC date, which Hudi takes a moment earlier.
func offsetOf(wall time.Time, file []byte) (seconds int, isKnown bool) {
	parts := utcDate().FindSubmatch(file)
	if parts == nil {
		return 0, false
	}
	utc, err := time.Parse(time.RFC3339, string(parts[1]))
	if millis, errOfMillis := strconv.ParseInt(string(parts[1]), 10, 64); errOfMillis == nil {
		utc, err = time.UnixMilli(millis), nil
	}
	offset := wall.Sub(utc).Round(15 * time.Minute)
	if err != nil || offset.Abs() > 18*time.Hour {
		return 0, false
	}
	return int(offset.Seconds()), true
}

var locations base.Memo[string, *time.Location]

// momentsIn returns the moments at which a zone's clocks showed wall, which is given as UTC. There are two when daylight saving ends.
func momentsIn(place string, wall time.Time) (moments []time.Time) {
	location, err := locations.Get(0, place, func() (*time.Location, error) { return time.LoadLocation(place) })
	if err != nil {
		return nil
	}
	for _, days := range []int{-1, 1} {
		_, offset := wall.AddDate(0, 0, days).In(location).Zone()
		moment := wall.Add(-time.Duration(offset) * time.Second).In(location)
		if _, its := moment.Zone(); its == offset && !slices.Contains(moments, moment) {
			moments = append(moments, moment)
		}
	}
	return moments
}

// candidateTimes returns the times that an instant's name may mean, in microseconds above 0. The first is the likeliest.
func (z *writerZone) candidateTimes(text string) (micros []int64) {
	const layout = len(secondsLayout)
	wall, err := time.Parse(secondsLayout, text[:min(len(text), layout)])
	if err != nil {
		return []int64{1}
	}
	millis, _ := strconv.Atoi((text + "000")[layout:][:3])
	add := func(moment time.Time) {
		if at := max(1, moment.UnixMicro()+1000*int64(millis)); !slices.Contains(micros, at) {
			micros = append(micros, at)
		}
	}
	if z.isGuess {
		add(wall)
	}
	for _, place := range z.zones {
		for _, moment := range momentsIn(place, wall) {
			add(moment)
		}
	}
	if len(micros) == 0 {
		add(wall.Add(-time.Duration(z.offset) * time.Second))
	}
	return micros
}

// timeOf returns a version's time in microseconds. Among several candidate times, it prefers the one near the modification time of the
// instant's file, which a copy may have lost.
func (h *history) timeOf(ctx context.Context, e *indexEntry) (int64, error) {
	if e.begun == "" { // the entry has no instant, and its time is from our own clock
		return new(writerZone).candidateTimes(e.completed)[0], nil
	}
	readings := h.zone.candidateTimes(e.completed)
	file := h.timeline.fileWrittenAt(e.begun, e.completed)
	if len(readings) == 1 || file == "" {
		return readings[0], nil
	}
	info, err := h.folder.Stat(ctx, h.timelineDir+"/"+file)
	if storage.IsUnreachable(err) {
		return 0, err
	}
	const slack = 10 * time.Minute
	found := slices.IndexFunc(readings, func(micros int64) bool { return time.Unix(0, info.Modified).Sub(time.UnixMicro(micros)).Abs() < slack })
	return readings[max(found, 0)], nil
}
