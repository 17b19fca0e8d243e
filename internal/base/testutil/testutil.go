// Package testutil holds what the tests of several packages share.
package testutil

import (
	"crypto/rand"
	"os"
	"runtime/metrics"
	"strings"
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

// S3 returns the URL of an unused folder on the server that scripts/servers has started.
func S3(t testing.TB) string { return server(t, "LAKEFS_MOUNT_TEST_S3") + "/" + unusedName() }

// HDFS returns the URL of an unused folder on the cluster that scripts/engines has started. Its callers have the build tag hdfs.
func HDFS(t testing.TB) string { return server(t, "LAKEFS_MOUNT_TEST_HDFS") + "/" + unusedName() }

// Postgres returns the URL of an unused schema on the server that scripts/servers has started.
func Postgres(t testing.TB) string {
	return server(t, "LAKEFS_MOUNT_TEST_POSTGRES") + "?schema=" + unusedName()
}

func unusedName() string { return "t" + strings.ToLower(rand.Text()) }

func server(t testing.TB, variable string) string {
	url := os.Getenv(variable)
	if url == "" && os.Getenv("CI") != "" {
		t.Fatalf("%s is not set", variable)
	} else if url == "" {
		t.Skip("needs servers: run this under scripts/servers")
	}
	return url
}
