package testutil

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"
)

// S3 returns the URL of an unused folder on the server that scripts/servers has started.
func S3(t testing.TB) string { return server(t, "LAKEFS_MOUNT_TEST_S3") + "/" + unusedName() }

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
