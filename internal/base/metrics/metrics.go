// Package metrics declares the metrics of the mount and the catalog, and serves them to Prometheus.
//
// A package declares its metrics as variables, and passes the label values, in order, with each use. Those
// values must be constants from a small set. Counters and histograms do nothing until Listen is called.
// All methods may be called concurrently.
//
// VictoriaMetrics/metrics holds and formats the series. It adds 0.35 ms to the start of every
// command, where prometheus/client_golang would add 1.2 ms, or 13%.
package metrics

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	vm "github.com/VictoriaMetrics/metrics"
)

// buckets are in seconds, and reach from a cached lookup to a large commit.
var buckets = []float64{0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10, 60, 300}

var (
	enabled  atomic.Bool
	declared []interface{ write(io.Writer) } // appended to only while packages initialise
)

// Enabled reports whether the metrics are being served.
func Enabled() bool { return enabled.Load() }

// Counter is a total that only grows. Its name ends in _total.
type Counter struct{ *family[*vm.Counter] }

// NewCounter declares a counter. Every declared name gets the prefix lakefs_mount_.
func NewCounter(name, help string, labels ...string) Counter {
	return Counter{declare("counter", name, help, labels, (*vm.Set).NewCounter)}
}

// Add increases the counter. Adding 0 makes a series appear, so that an alert can see its first increase.
func (c Counter) Add(n int64, labelValues ...string) {
	if Enabled() {
		c.find(labelValues).AddInt64(n)
	}
}

// Gauge is a level. It is maintained even before Listen, or it would be wrong afterwards.
type Gauge struct{ *family[*vm.Gauge] }

// NewGauge declares a gauge.
func NewGauge(name, help string, labels ...string) Gauge {
	return Gauge{declare("gauge", name, help, labels, func(set *vm.Set, series string) *vm.Gauge { return set.NewGauge(series, nil) })}
}

// Add raises or lowers the level.
func (g Gauge) Add(n int64, labelValues ...string) { g.find(labelValues).Add(float64(n)) }

// Histogram counts events by their duration. Its name ends in _seconds.
type Histogram struct {
	*family[*vm.PrometheusHistogram]
}

// NewHistogram declares a histogram.
func NewHistogram(name, help string, labels ...string) Histogram {
	return Histogram{declare("histogram", name, help, labels, func(set *vm.Set, series string) *vm.PrometheusHistogram {
		return set.NewPrometheusHistogramExt(series, buckets)
	})}
}

// Since counts an event that began at start and ends now.
func (h Histogram) Since(start time.Time, labelValues ...string) {
	if Enabled() {
		h.find(labelValues).UpdateDuration(start)
	}
}

// family is a metric with a series for each combination of label values. It adds help texts
// to the library, and finds a series without formatting its name on every use.
type family[Series any] struct {
	kind, name, help string
	labels           []string
	set              *vm.Set
	create           func(*vm.Set, string) Series

	mutex  sync.Mutex
	series map[[2]string]Series // by label values; no metric has more than two labels
}

func declare[Series any](kind, name, help string, labels []string, create func(*vm.Set, string) Series) *family[Series] {
	f := &family[Series]{kind: kind, name: "lakefs_mount_" + name, help: help, labels: labels, set: vm.NewSet(), create: create, series: map[[2]string]Series{}}
	declared = append(declared, f)
	return f
}

func (f *family[Series]) find(labelValues []string) Series {
	var key [2]string
	copy(key[:len(f.labels)], labelValues)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	series, exists := f.series[key]
	if !exists {
		name, pairs := f.name, make([]string, len(f.labels))
		for i, label := range f.labels {
			pairs[i] = fmt.Sprintf("%s=%q", label, key[i])
		}
		if len(pairs) > 0 {
			name += "{" + strings.Join(pairs, ",") + "}"
		}
		series = f.create(f.set, name)
		f.series[key] = series
	}
	return series
}

func (f *family[Series]) write(w io.Writer) {
	if len(f.labels) == 0 {
		f.find(nil) // the series shows as 0 before its first use
	}
	writeHeader(w, f.kind, f.name, f.help)
	f.set.WritePrometheus(w)
}

func writeHeader(w io.Writer, kind, name, help string) {
	_, _ = fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind) // an error means that the scraper has left
}
