package versions

import (
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"lakefs-mount/internal/write/writetest"
)

// The keys are scattered over ten files, so no bounds prune them.
func TestScanFindsKeysInTheIndex(t *testing.T) {
	type row struct {
		Key  int
		Part int
	}
	rows := make([]row, 10_000)
	for i := range rows {
		rows[i] = row{i, i % 10}
	}
	ctx, lake := t.Context(), newLake(t)
	must(lake.Create(ctx, "t", []Input{Values(rows)}, CreateOptions{Key: []string{"key"}, PartitionBy: []string{"part"}}))
	table := must(lake.Table(ctx, "t"))
	must(table.Upsert(ctx, []Input{Values([]row{{5001, 7}})}, UpsertOptions{}))
	var opened atomic.Int64
	writetest.Watch(lake.engine().Lake, func(name string) {
		if strings.HasSuffix(name, ".parquet") {
			opened.Add(1)
		}
	})
	where := And(Or(In("key", 5001, 5002.5, 1e30), Eq("key", 5003)), Ne("part", 3))
	expect := func(path string, want row, files int64) {
		t.Helper()
		opened.Store(0)
		if got := must(scanAll[row](t, lake, path, ScanOptions{Where: where})); !slices.Equal(got, []row{want}) || opened.Load() != files {
			t.Errorf("%s gives %v from %d files, want %v from %d", path, got, opened.Load(), want, files)
		}
	}
	expect("t", row{5001, 7}, 1)
	expect("t/v0", row{5001, 1}, 1)

	// A repair leaves the older version an index that lacks keys.
	_, _, runs := storedVersion(t, table, "v0")
	if err := os.Truncate(lake.engine().Store.Locate(runs[0].Object), 10); err != nil {
		t.Fatal(err)
	}
	expect("t/v0", row{5001, 1}, 9)
	must(lake.Check(ctx, CheckOptions{Repair: true}))
	expect("t/v0", row{5001, 1}, 9)
	expect("t", row{5001, 7}, 1)
}
