package metrics

import (
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// alone gives a test a registry of its own.
func alone(t *testing.T, on bool) {
	before := declared
	declared = nil
	enabled.Store(on)
	t.Cleanup(func() {
		declared = before
		enabled.Store(false)
	})
}

func expect(t *testing.T, lines ...string) {
	t.Helper()
	var page strings.Builder
	writeAll(&page)
	text := "\n" + page.String()
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("no line %s in:%s", line, text)
		}
	}
}

func TestHelpIsShownAndLabelsAreEscaped(t *testing.T) {
	alone(t, true)
	NewCounter("a_total", "Some help.", "x", "y").Add(3, "a\\b\n\"c\"é", "d")
	expect(t, "# HELP lakefs_mount_a_total Some help.", "# TYPE lakefs_mount_a_total counter", `lakefs_mount_a_total{x="a\\b\n\"c\"é",y="d"} 3`)
}

func TestBucketsAddUpAndIncludeTheirBounds(t *testing.T) {
	alone(t, true)
	h := NewHistogram("a_seconds", "", "x")
	synctest.Test(t, func(*testing.T) { // where the clock stands still
		for _, took := range []time.Duration{time.Millisecond, 2 * time.Millisecond, time.Hour} {
			h.Since(time.Now().Add(-took), "y")
		}
	})
	expect(t, "# TYPE lakefs_mount_a_seconds histogram",
		`lakefs_mount_a_seconds_bucket{x="y",le="0.0005"} 0`, `lakefs_mount_a_seconds_bucket{x="y",le="0.001"} 1`,
		`lakefs_mount_a_seconds_bucket{x="y",le="300"} 2`, `lakefs_mount_a_seconds_bucket{x="y",le="+Inf"} 3`,
		`lakefs_mount_a_seconds_sum{x="y"} 3600.003`, `lakefs_mount_a_seconds_count{x="y"} 3`)
}

func TestNoConcurrentCountIsLost(t *testing.T) {
	alone(t, true)
	c := NewCounter("a_total", "", "x")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 500 {
				c.Add(1, strconv.Itoa(i))
			}
			writeAll(io.Discard)
		})
	}
	group.Wait()
	expect(t, `lakefs_mount_a_total{x="0"} 4`, `lakefs_mount_a_total{x="499"} 4`)
}

func TestOnlyGaugesAreKeptWhileItIsOff(t *testing.T) {
	alone(t, false)
	NewCounter("a_total", "").Add(1)
	NewHistogram("b_seconds", "").Since(time.Now())
	g := NewGauge("c", "")
	g.Add(5)
	g.Add(-2)
	expect(t, "lakefs_mount_a_total 0", "lakefs_mount_b_seconds_count 0", "lakefs_mount_c 3")
}

func TestCountingAllocatesNothing(t *testing.T) {
	alone(t, true)
	c, h := NewCounter("a_total", "", "x", "y"), NewHistogram("b_seconds", "", "x")
	if n := testing.AllocsPerRun(100, func() { c.Add(1, "a", "b"); h.Since(time.Now(), "a") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
