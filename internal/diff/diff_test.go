package diff_test

import (
	"fmt"
	"path"
	"slices"
	"sync"
	"testing"

	"lakefs-mount/internal/diff"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// countOpens counts the objects that a lake opens from now on, by their extension.
func countOpens(l *lake.Lake) func(extension string) int {
	var mutex sync.Mutex
	opened := map[string]int{}
	writetest.Watch(l, func(name string) {
		mutex.Lock()
		defer mutex.Unlock()
		opened[path.Ext(name)]++
	})
	return func(extension string) int { return opened[extension] }
}

func TestTablesThatShareTheirFilesAreNotRead(t *testing.T) {
	table := writetest.Keyed(t, 100)
	table.Do(write.Upsert{Inputs: writetest.CSV(0, 100, 10, 1)})
	must(write.Clone{From: table.Table, Version: lake.Latest}.Run(t.Context(), table.Lake, "u", write.Options{}))
	opened := countOpens(table.Lake)
	snapshot := func(name string) *read.Snapshot {
		return must(must(table.Tree.Table(t.Context(), name)).Snapshot(t.Context(), lake.Latest))
	}
	d := must(diff.Versions(t.Context(), snapshot("t"), snapshot("u")))
	for row := range d.Rows(t.Context(), 0) {
		t.Errorf("the clone differs by %s", row)
	}
	if d.Status != diff.Unchanged || opened(".parquet")+opened(".bitmaps") > 0 {
		t.Errorf("the clone is %s, after reading %d files and %d bitmaps", d.Status, opened(".parquet"), opened(".bitmaps"))
	}
}

func TestARowsHistoryCostsWhatHappenedToThatRow(t *testing.T) {
	const others = 20
	table := writetest.Keyed(t, 100)
	for id := range others {
		table.Do(write.Upsert{Inputs: writetest.CSV(id, id+1, 1, 1)})
		if id == others/2 {
			table.Do(write.Upsert{Inputs: writetest.CSV(50, 51, 1, 1)})
		}
	}
	opened := countOpens(table.Lake)
	var events []string
	for e, err := range diff.History(t.Context(), table.Tree.Reader(table.Table), map[string]string{"id": "50"}) {
		events = append(events, fmt.Sprint(must(e, err).Version, " ", e.Change, " ", e))
	}
	if want := []string{"12 update v: 0 -> 1", "0 insert v=0"}; !slices.Equal(events, want) {
		t.Errorf("the history is %q, want %q", events, want)
	}
	if files := opened(".parquet"); files != 3 {
		t.Errorf("%d files were read for the three images of the row", files)
	}
}
