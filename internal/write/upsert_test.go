package write_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
)

func TestASmallUpsertReadsNoRowsAndWritesLittle(t *testing.T) {
	t.Parallel()
	const rows, upserts = 100_000, 40
	table := writetest.Keyed(t, rows)
	table.Alter("set auto-compact=false")
	table.Do(write.Delete{Inputs: csvRows(1, rows, 2, 0)}) // its bitmap takes 16 KiB
	store := table.Lake.Store
	storedBytes := func() (total int64) {
		for _, name := range must(table.Lake.ObjectNames(t.Context(), table.ID)) {
			object := must(store.Open(t.Context(), name))
			total += object.Size()
			_ = object.Close()
		}
		return total
	}
	before := storedBytes()
	writetest.Watch(table.Lake, func(name string) {
		if strings.HasSuffix(name, ".parquet") {
			t.Errorf("an upsert reads %s", name)
		}
	})
	for i := range upserts {
		if result := table.Do(write.Upsert{Inputs: csvRows(2*i, rows, rows/4+1, 1)}); result.Updated != 2 || result.Inserted != 2 {
			t.Fatalf("got %+v", result)
		}
	}
	if added := (storedBytes() - before) / upserts; added > 2<<10 {
		t.Errorf("each upsert adds %d bytes", added)
	}

	var want []string
	for id := range rows {
		if id%(rows/4+1) < 2*upserts && id%(rows/4+1)%2 == 0 {
			want = append(want, fmt.Sprintf(`{"id":%d,"v":1}`, id))
		} else if id%2 == 0 {
			want = append(want, fmt.Sprintf(`{"id":%d,"v":0}`, id))
		}
	}
	writetest.Open(t, table.Lake.Dir).Expect("t/latest", want...)
}

func TestAutoCompactionKeepsFilesFewAndRowsInOrder(t *testing.T) {
	t.Parallel()
	const commits = 120
	table, want := writetest.New(t, write.Create{Inputs: csvRows(0, 5000, 1, 0)}), writetest.Lines(0, 5000, 0)
	large := must(fs.Glob(table.Tree.FS(t.Context()), "t/latest/*"))[0]
	for i := 1; i <= commits; i++ {
		rows := 1 + (commits-i)%7 // so that the newest is seldom the largest
		if result := table.Do(write.Append{Inputs: csvRows(len(want), len(want)+rows, 1, i)}); result.Version != int64(i) {
			t.Fatalf("commit %d gives %+v", i, result)
		}
		want = append(want, writetest.Lines(len(want), len(want)+rows, i)...)
		if names := must(fs.Glob(table.Tree.FS(t.Context()), "t/latest/*")); len(names) > 12 || names[0] != large {
			t.Fatalf("v%d has the files %s", i, names)
		}
	}
	if got := writetest.Rows(t, table.Tree, "t"); !slices.Equal(got, want) {
		t.Errorf("the table ends with %s", got[5000:])
	}
	table.Alter("set auto-compact=false")
	for range 10 {
		if result := table.Do(write.Append{Inputs: csvRows(0, 1, 1, 0)}); result.FilesIn > 0 {
			t.Errorf("with auto-compact off, an append gives %+v", result)
		}
	}
}

func expectStale(t *testing.T, table *writetest.Table, row string) {
	t.Helper()
	if result := table.Do(write.Upsert{Inputs: jsonRows(row)}); result.Stale != 1 || !result.Unchanged {
		t.Errorf("the late row %s gives %+v", row, result)
	}
}

func TestAnOverwriteOfALostFileLeavesTombstones(t *testing.T) {
	t.Parallel()
	table := newOrderedTable(t, `{"id":1,"ts":9}`, `{"id":2,"ts":9}`, `{"id":3,"ts":9}`)
	for _, name := range must(filepath.Glob(filepath.Join(table.Lake.Dir, lake.DataFolder, table.ID, "*.parquet"))) {
		must(0, os.Remove(name))
	}
	table.Do(write.Overwrite{Inputs: jsonRows(`{"id":2,"ts":1}`)})
	expectStale(t, table, `{"id":1,"ts":3}`)
	expectStale(t, table, `{"id":3,"ts":3}`)
	table.Do(write.Upsert{Inputs: jsonRows(`{"id":2,"ts":2}`)})
	table.Expect("t/latest", `{"id":2,"ts":2}`)
}

func TestATombstoneBelowAnOlderReleasesHorizonCounts(t *testing.T) {
	t.Parallel()
	table := newOrderedTable(t, `{"id":1,"ts":9}`)
	table.Do(write.Delete{Inputs: jsonRows(`{"id":1}`)})
	table.Do(write.Append{Inputs: jsonRows(`{"id":2,"ts":9}`)})
	must(0, table.Lake.Update(t.Context(), func(tx *meta.Tx) error {
		entry, err := table.Entry(tx)
		entry.Horizon = entry.Head
		return errors.Join(err, tx.PutTable(entry))
	}))
	expectStale(t, table, `{"id":1,"ts":3}`)
}
