package maintain_test

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/check"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/writetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var jsonRows, csvRows = writetest.JSON, writetest.CSV

func atOnce() maintain.VacuumOptions { return maintain.VacuumOptions{Retain: new(time.Duration(0))} }

func expectSound(t *testing.T, table *writetest.Table) {
	t.Helper()
	if faults := must(check.Run(t.Context(), table.Tree, check.Options{})).Faults; len(faults) > 0 {
		t.Fatalf("check finds %v", faults)
	}
}

func purgeWhere(ctx context.Context, table *writetest.Table, where edit.Predicate, options write.Options) (write.Result, error) {
	return purge.Purge{Where: &where}.Run(ctx, table.Table, options)
}

// storedFiles returns the paths of a table's objects that have an extension.
func storedFiles(table *writetest.Table, extension string) []string {
	return must(filepath.Glob(filepath.Join(table.Lake.Dir, lake.DataFolder, table.ID, "*"+extension)))
}
