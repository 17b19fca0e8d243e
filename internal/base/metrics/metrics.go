// Package metrics counts what a mount does, and serves that in Prometheus's text format.
//
// A package declares its metrics as variables, and gives the values of their labels, in order,
// with each use. Those values must come from a small set. Until Listen is called, counters and
// histograms do nothing. All methods may be called concurrently.
package metrics

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	prefix    = "lakefs_mount_"
	maxLabels = 3
	// Past maxSeries, a metric's new label values all count as overflow, so that a careless label cannot fill the memory.
	maxSeries = 500
	overflow  = "other"
)

// buckets reach from a cached lookup to a large commit.
var buckets = [...]time.Duration{
	100 * time.Microsecond, 500 * time.Microsecond, time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 5 * time.Second, 10 * time.Second, time.Minute, 5 * time.Minute,
}

var (
	enabled  atomic.Bool
	declared struct {
		sync.Mutex
		families []*family
	}
)

// Enabled tells whether anyone may ask for the metrics.
func Enabled() bool { return enabled.Load() }

// Counter is a total that only grows. Its name ends in _total.
type Counter struct{ *family }

// NewCounter declares a counter. Like every name, this one gets the prefix lakefs_mount_.
func NewCounter(name, help string, labels ...string) Counter {
	return Counter{declare("counter", name, help, labels)}
}

// Add counts n more. Adding 0 makes a series show, so that its first step is seen as one.
func (c Counter) Add(n int64, labelValues ...string) {
	if Enabled() {
		c.find(labelValues).value.Add(n)
	}
}

// Gauge is a level. It is kept before Listen too, or it would be wrong ever after.
type Gauge struct{ *family }

// NewGauge declares a gauge.
func NewGauge(name, help string, labels ...string) Gauge {
	return Gauge{declare("gauge", name, help, labels)}
}

// Set replaces the level.
func (g Gauge) Set(n int64, labelValues ...string) { g.find(labelValues).value.Store(n) }

// Add raises the level, or lowers it.
func (g Gauge) Add(n int64, labelValues ...string) { g.find(labelValues).value.Add(n) }

// Histogram counts events by their duration. Its name ends in _seconds.
type Histogram struct{ *family }

// NewHistogram declares a histogram.
func NewHistogram(name, help string, labels ...string) Histogram {
	return Histogram{declare("histogram", name, help, labels)}
}

// Since counts an event that began at start and ends now.
func (h Histogram) Since(start time.Time, labelValues ...string) {
	if !Enabled() {
		return
	}
	took, s := time.Since(start), h.find(labelValues)
	bucket, _ := slices.BinarySearch(buckets[:], took)
	s.counts[bucket].Add(1)
	s.value.Add(took.Round(time.Microsecond).Microseconds())
}

// family is a metric, with a series for each combination of label values.
type family struct {
	kind, name, help string
	labels           []string

	mutex  sync.RWMutex
	series map[labelKey]*series
}

type labelKey [maxLabels]string

type series struct {
	value  atomic.Int64 // of a histogram, the sum in microseconds
	counts [len(buckets) + 1]atomic.Int64
}

func declare(kind, name, help string, labels []string) *family {
	f := &family{kind: kind, name: prefix + name, help: help, labels: labels}
	declared.Lock()
	defer declared.Unlock()
	if len(labels) > maxLabels || slices.ContainsFunc(declared.families, func(other *family) bool { return other.name == f.name }) {
		panic(fmt.Sprintf("the metric %s is declared twice, or has more than %d labels", name, maxLabels))
	}
	declared.families = append(declared.families, f)
	return f
}

func (f *family) find(labelValues []string) *series {
	var key labelKey
	copy(key[:len(f.labels)], labelValues)
	f.mutex.RLock()
	s := f.series[key]
	f.mutex.RUnlock()
	if s != nil {
		return s
	}

	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.series == nil {
		f.series = map[labelKey]*series{}
	}
	if f.series[key] == nil && len(f.series) >= maxSeries {
		for i := range f.labels {
			key[i] = overflow
		}
	}
	if f.series[key] == nil {
		f.series[key] = new(series)
	}
	return f.series[key]
}
