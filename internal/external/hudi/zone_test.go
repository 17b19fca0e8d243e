package hudi

import (
	"os"
	"path/filepath"
	"testing"
	"time"
	_ "time/tzdata"
)

const pacificDates = "#Updated at 2025-01-05T00:54:16.946Z\n#Sat Jan 04 16:54:16 PST 2025\n"

var zoneCases = []struct{ comments, instant, want string }{
	{pacificDates, "20250104165419640", "2025-01-05T00:54:19.64Z"},
	{pacificDates, "20250704120000000", "2025-07-04T19:00:00Z"},
	{pacificDates, "20250309030000", "2025-03-09T10:00:00Z"},
	{"#Properties saved on 2024-05-10T16:20:08.106Z\r\n#Fri May 10 11:20:08 CDT 2024\r\n", "20241210120000000", "2024-12-10T18:00:00Z"},
	{"#Updated at 2024-05-10T03:59:59.990Z\n#Fri May 10 12:00:00 CST 2024\n", "20241210120000000", "2024-12-10T04:00:00Z"},
	{"#Updated at 1715322600000\n#Fri May 10 12:00:00 IST 2024\n", "20241210120000000", "2024-12-10T06:30:00Z"},
	{"#Updated at 2024-05-10T06:15:00Z\n#Fri May 10 12:00:00 NPT 2024\n", "20241210120000000", "2024-12-10T06:15:00Z"},
	{"#Fri May 10 12:00:00 GMT+08:00 2024\n", "20241210120000000", "2024-12-10T04:00:00Z"},
	{"#Fri May 10 12:00:00 SGT 2024\n", "20241210120000000", "2024-12-10T04:00:00Z"},
	{"#Properties saved on Fri May 10 12:00:00 CEST 2024\n#Fri May 10 12:00:00 CEST 2024\n", "20241210120000000", "2024-12-10T11:00:00Z"},
	{"#Fri May 10 12:00:00 CST 2024\n", "20241210120000000", "2024-12-10T12:00:00Z"}, // China or Mexico
	{"", "20241210120000000", "2024-12-10T12:00:00Z"},
}

func spellTime(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }

func TestInstantsAreInTheWritersZone(t *testing.T) {
	for _, c := range zoneCases {
		z := writerZoneOf([]byte(c.comments + "hoodie.table.version=6"))
		if got := spellTime(z.candidateTimes(c.instant)[0]); got != c.want {
			t.Errorf("under %q, %s is %s, want %s", c.comments, c.instant, got, c.want)
		}
	}
}

func TestAVersionsTime(t *testing.T) {
	const inChinaOrChicago = "#Wed Jan 01 00:00:00 CST 2025\n"
	for _, c := range []struct{ comments, zone, modified, want string }{
		{pacificDates, "LOCAL", "2026-01-01T00:00:00Z", "2025-01-01T08:00:01Z"},
		{pacificDates, "", "2026-01-01T00:00:00Z", "2025-01-01T08:00:01Z"},
		{pacificDates, "UTC", "2026-01-01T00:00:00Z", "2025-01-01T00:00:01Z"},
		{inChinaOrChicago, "", "2024-12-31T16:00:09Z", "2024-12-31T16:00:01Z"},
		{inChinaOrChicago, "", "2025-01-01T06:00:09Z", "2025-01-01T06:00:01Z"},
		{inChinaOrChicago, "", "2026-01-01T00:00:00Z", "2025-01-01T00:00:01Z"},
	} {
		for _, version := range []int{6, 9} {
			tb, modified := newTable(t, version, "table.timeline.timezone="+c.zone), must(time.Parse(time.RFC3339, c.modified))
			tb.write(propertiesFile, append([]byte(c.comments), tb.content(propertiesFile)...))
			tb.commit(upsert, 1)
			for _, name := range tb.glob(filepath.Join(tb.timelineDir(), at(1)+"*")) {
				must(0, os.Chtimes(name, modified, modified))
			}
			if got := spellTime(must(must(tb.reader.Log(t.Context())).Commit(t.Context(), 0)).Time); got != c.want {
				t.Errorf("in table version %d, %+v gives %s", version, c, got)
			}
		}
	}
}

func FuzzWriterZone(f *testing.F) {
	for _, c := range zoneCases {
		f.Add(c.comments)
	}
	f.Fuzz(func(t *testing.T, comments string) {
		z := writerZoneOf([]byte(comments))
		for _, micros := range z.candidateTimes(at(0)) {
			if time.UnixMicro(micros).Sub(time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)).Abs() > 25*time.Hour {
				t.Errorf("%s is read as %s", at(0), spellTime(micros))
			}
		}
	})
}
