// Package testutil holds what the tests of several packages share.
package testutil

import (
	"runtime/metrics"
	"testing"
)

// LimitAllocation fails the test if the process allocates more than limit bytes during run.
// The runtime counts small objects late, so a limit means little below a megabyte or two.
func LimitAllocation(t testing.TB, limit int, run func()) {
	t.Helper()
	before := allocated()
	run()
	if taken := allocated() - before; taken > uint64(limit) {
		t.Fatalf("%d bytes were allocated; want at most %d", taken, limit)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
