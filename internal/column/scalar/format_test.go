package scalar

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"lakefs-mount/schema"
)

func TestFloatsAreFormattedAsByStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := []float64{0, math.Copysign(0, -1), 0.0001, 0.00005, 0.1 + 0.2, 99999999999.9999, 1e11, 1e15}
	for range 5000 {
		f := float64(random.Int64N(1<<random.IntN(53))+1) / math.Pow10(random.IntN(6))
		values = append(values, f, -f, math.Nextafter(f, 0))
	}
	for _, f := range values {
		if got, want := string(formatFloat(nil, AppendFloat(nil, f, 8))), strconv.FormatFloat(f, 'f', -1, 64); got != want {
			t.Fatalf("got %s; want %s", got, want)
		}
	}
}

func TestInstantsAreFormattedAsByPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	ticks := []int64{0, -1, math.MinInt64, math.MaxInt64}
	for range 2000 {
		n := random.Int64() >> random.IntN(63)
		ticks = append(ticks, n, -n, n/1000*1000)
	}
	for _, n := range ticks {
		for unit, instant := range map[schema.Unit]time.Time{schema.Milli: time.UnixMilli(n), schema.Micro: time.UnixMicro(n), schema.Nano: time.Unix(0, n)} {
			for layout, kind := range map[string]schema.Type{
				time.RFC3339Nano:                {Kind: schema.Timestamp, Unit: unit, Zone: "UTC"},
				"2006-01-02T15:04:05.999999999": {Kind: schema.Timestamp, Unit: unit},
				"15:04:05.999999999":            {Kind: schema.Time, Unit: unit},
			} {
				if got, want := string(formatTemporal(nil, &kind, n)), instant.UTC().Format(layout); got != want {
					t.Fatalf("%d as %s is %s; want %s", n, kind, got, want)
				}
			}
		}
	}
}
