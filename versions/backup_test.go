package versions

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestEveryStepOfARepeatedBackupFails(t *testing.T) {
	t.Parallel()
	table := newKeyedTable(t, 10)
	lake, first, stored := table.lake, t.TempDir(), newDisk(map[string]*simulatedObject{}, nil)
	open := func(dir string, d *disk) *Lake {
		dest := must(OpenOrNew(dir))
		dest.store = d
		return dest
	}
	must(lake.backUpTo(t.Context(), open(first, stored), BackupOptions{}))
	before := describeLake(t, lake)
	must(table.Upsert(t.Context(), csvOf(5, 15, 1, 1), UpsertOptions{}))
	must(table.PurgeKeys(t.Context(), csvOf(0, 1, 1, 0), WriteOptions{}))
	after := describeLake(t, lake)
	for failAt, succeeded := 1, false; !succeeded; failAt++ {
		dir, d := filepath.Join(t.TempDir(), "backup"), stored.crash(false)
		must(0, os.CopyFS(dir, os.DirFS(first)))
		d.fault, d.failAt = oneError, failAt
		_, err := lake.backUpTo(t.Context(), open(dir, d), BackupOptions{})
		succeeded, d = d.steps < failAt, d.crash(failAt%2 == 0)
		dest := open(dir, d)
		if got := describeLake(t, dest); !slices.Equal(got, after) && (err == nil || !slices.Equal(got, before)) || succeeded && err != nil {
			t.Fatalf("after a failure at step %d (%v) and a crash, the backup has %s", failAt, err, got)
		}
		expectSound(t, dest)
		if result := must(lake.backUpTo(t.Context(), dest, BackupOptions{})); !slices.Equal(describeLake(t, dest), after) || result.Files != d.count() {
			t.Fatalf("after a failure at step %d, a repeat gives %+v and leaves %d files", failAt, result, d.count())
		}
	}
}
