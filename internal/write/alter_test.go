package write_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

func TestAddDropRenameAndWidenTouchNoObject(t *testing.T) {
	t.Parallel()
	table := writetest.Keyed(t, 100)
	table.Alter("type id=int16", "add gone string")
	store := table.Lake.Store
	before := must(storage.Names(t.Context(), store, table.ID))
	writetest.Watch(table.Lake, func(name string) { t.Errorf("the alter reads %s", name) })
	table.Alter("add s struct<a int>", "drop gone", "rename id=key", "type key=decimal(30,1)", "type v=decimal(30,2)", "set merge=on-write")
	if after := must(storage.Names(t.Context(), store, table.ID)); !slices.Equal(before, after) {
		t.Errorf("the objects %q became %q", before, after)
	}
}

func TestConcurrentAltersAndWrites(t *testing.T) {
	t.Parallel()
	const writers, writes = 3, 5
	for _, key := range [][]string{nil, {"id"}} {
		table := writetest.New(t, write.Create{Schema: must(schema.Parse("id int, v int")), Key: key})
		var all sync.WaitGroup
		for writer := range writers {
			all.Go(func() {
				for i := range writes {
					row := fmt.Sprintf(`{"id":%d,"v":%[1]d,"c%[1]d":true}`, writer*writes+i)
					must(write.Append{Inputs: jsonRows(row)}.Run(t.Context(), table.Table, write.Options{MergeSchema: true}))
				}
			})
		}
		for _, to := range []string{"string", "int16", "decimal(20,2)", "int64"} {
			table.Alter("type id="+to, "type v="+to)
		}
		all.Wait()
		rows := writetest.ReadFolder(t, table.Tree, "t/latest")
		for id := range writers * writes {
			isRight := func(row string) bool {
				return strings.HasPrefix(row, fmt.Sprintf(`{"id":%d,"v":%[1]d,`, id)) && strings.Contains(row, fmt.Sprintf(`"c%d":true`, id)) && strings.Count(row, "true") == 1
			}
			if !slices.ContainsFunc(rows, isRight) || len(rows) != writers*writes {
				t.Fatalf("row %d is not among %s", id, rows)
			}
		}
	}
}

func TestTheTargetFileSizeHoldsForLaterWrites(t *testing.T) {
	t.Parallel()
	table := newTable(t, "id int64, v int64")
	files := func() int {
		table.Do(write.Overwrite{Inputs: csvRows(0, 50_000, 1, 0)})
		n, _ := must(table.Tree.Rows(t.Context(), "t")).Stored()
		return n
	}
	before := files()
	if table.Alter("set target-file-size=50KB"); before != 1 || files() < 3 {
		t.Errorf("the rows take %d files, and then %d", before, files())
	}
}

// Enough writes follow each widening for runs of several types to be merged.
func TestTheIndexServesThroughWidenings(t *testing.T) {
	t.Parallel()
	table, keys := writetest.New(t, write.Create{
		Schema: must(schema.Parse("at time(ms), id int8, ts int16")), Key: []string{"at", "id"}, Precombine: []string{"ts"},
	}), []string{}
	for _, step := range []struct {
		flags  []string
		at, id string
	}{
		{nil, "00:00:01", "-1"}, {[]string{"type id=decimal(4,1)"}, "00:00:01", "-0.1"},
		{[]string{"type at=time(ns)", "type ts=float32"}, "00:00:00.000001", "-1"}, {[]string{"type id=decimal(25,3)"}, "00:00:01", "-0.001"},
		{[]string{"type ts=float64"}, "00:00:01", "1000"}, {nil, "00:00:01", "-10"},
	} {
		table.Alter(step.flags...)
		keys = append(keys, fmt.Sprintf(`{"at":%q,"id":%s,`, step.at, step.id))
		var late []string
		for _, key := range keys {
			late = append(late, key+`"ts":-4}`)
		}
		inserted := table.Do(write.Upsert{Inputs: jsonRows(keys[len(keys)-1] + `"ts":-3}`)})
		if lost := table.Do(write.Upsert{Inputs: jsonRows(late...)}); inserted.Inserted != 1 || lost.Stale != int64(len(keys)) {
			t.Fatalf("after %s, a new key gives %+v, and late rows %+v", step.flags, inserted, lost)
		}
	}
	for _, key := range keys {
		if result := table.Do(write.Upsert{Inputs: jsonRows(key + `"ts":-2.5}`)}); result.Updated != 1 {
			t.Errorf("a newer row for %s gives %+v", key, result)
		}
	}
}
