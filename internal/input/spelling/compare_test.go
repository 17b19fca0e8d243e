package spelling

import "testing"

var ascendingPairs = [][2]string{
	{"9", "10"}, {"-10", "-9"}, {"-1", "0"}, {"009", "10"}, {"9.0E2", "1.0E3"}, {"9.5", "10.25"}, {"1767225600.25", "1767225600.5"},
	{"99999999999999999999", "100000000000000000000"},
	{"v9", "v10"}, {"v1.9", "v1.10"}, {"1.2.9", "1.2.10"}, {"1.9", "1.9.1"}, {"1.9.12", "1.10.2"},
	{"2026-01-01T10:00:00Z", "2026-01-01T10:00:00.5Z"}, {"2026-01-01T10:00:00+02:00", "2026-01-01T09:00:00Z"},
	{"2026-01-01 9:00", "2026-01-01 10:00"}, {"2026-01-01T23:00:00", "2026-01-03T01:00:00Z"}, {"11:00 AM", "1:00 PM"},
	{"2026-01-01T09:00:00-05:00", "2026-01-01T09:00:00-06:00"}, {"2026-01-01T10:00:00+02:00", "2026-01-01T09:30:00+01:00"}, {"2026-01-01 11:00 AM", "2026-01-01 01:00 PM"},
	{"12/31/2025", "1/1/2026"}, {"3/4/2026", "5/6/2026"}, {"4/3/2026", "3/13/2027"}, {"Mar 3, 2026", "Apr 1, 2026"}, {"31.12.2025", "01.01.2026"},
	{"01ARZ3NDEK9", "01ARZ3NDEKA"}, {"0a10", "0a9f"}, {"0999", "0a00"}, {"aa", "b"}, {"", "a"}, {"bin.000009:4", "bin.000010:1"},
}

var ambiguousPairs = [][2]string{
	{"1.9", "1.10"}, {"1.1", "1.10"}, {"3/4/2026", "4/3/2026"}, {"2026-01-01T10:00:00", "2026-01-01T11:00:00Z"},
	{"1767225600", "2026-01-01T00:00:00Z"}, {"rev9", "rev10"}, {"0/FFFFFF", "0/1000000"}, {"1.0.0-rc1", "1.0.0"},
	{"bin.1:999", "bin.1:1000"}, {"Mar 2026", "Apr 2026"}, {"1,000", "999"},
	{"10", "unknown"}, {"1234", "null"}, {"2026-01-01", "N/A"},
}

func TestCompareOrdersByMeaningOrReportsAmbiguity(t *testing.T) {
	for _, pair := range ascendingPairs {
		if order, isCertain := Compare([]byte(pair[0]), []byte(pair[1])); order != -1 || !isCertain {
			t.Errorf("%q gives %d, %t", pair, order, isCertain)
		}
	}
	for _, pair := range ambiguousPairs {
		if order, isCertain := Compare([]byte(pair[0]), []byte(pair[1])); isCertain {
			t.Errorf("%q gives %d", pair, order)
		}
	}
}

func FuzzCompare(f *testing.F) {
	for _, pair := range append(ascendingPairs, ambiguousPairs...) {
		f.Add([]byte(pair[0]), []byte(pair[1]))
	}
	f.Fuzz(func(t *testing.T, a, b []byte) {
		order, isCertain := Compare(a, b)
		if back, isCertainBack := Compare(b, a); isCertain != isCertainBack || isCertain && back != -order {
			t.Errorf("%q and %q give %d, %t, but the other way %d, %t", a, b, order, isCertain, back, isCertainBack)
		}
	})
}
