package versions

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/storage"
)

// watchedStore tells of each object that is opened.
type watchedStore struct {
	storage.Store
	opened func(name string)
}

func (s watchedStore) Open(ctx context.Context, name string) (storage.Object, error) {
	s.opened(name)
	return s.Store.Open(ctx, name)
}

// csvOf returns the rows (id, v) for every step-th id from first up to end.
func csvOf(first, end, step, v int) []Input {
	var text strings.Builder
	for id := first; id < end; id += step {
		fmt.Fprintf(&text, "%d,%d\n", id, v)
	}
	return []Input{{Path: "rows.csv", Reader: strings.NewReader("id,v\n" + text.String())}}
}

func newKeyedTable(t *testing.T, rows int) *Table {
	lake := newLake(t)
	must(lake.Create(t.Context(), "t", csvOf(0, rows, 1, 0), CreateOptions{Key: []string{"id"}}))
	return must(lake.Table(t.Context(), "t"))
}

func TestASmallUpsertReadsNoRowsAndWritesLittle(t *testing.T) {
	const rows, upserts = 100_000, 40
	table := newKeyedTable(t, rows)
	alter(t, table, "set auto-compact=false")
	must(table.DeleteKeys(t.Context(), csvOf(1, rows, 2, 0), DeleteOptions{})) // its bitmap takes 16 KiB
	store := table.Lake().engine().Store
	storedBytes := func() (total int64) {
		for _, name := range must(store.List(t.Context(), table.ID())) {
			object := must(store.Open(t.Context(), name))
			total += object.Size()
			_ = object.Close()
		}
		return total
	}
	before := storedBytes()
	table.Lake().engine().Store = watchedStore{store, func(name string) {
		if strings.HasSuffix(name, ".parquet") {
			t.Errorf("an upsert reads %s", name)
		}
	}}
	for i := range upserts {
		if result := must(table.Upsert(t.Context(), csvOf(2*i, rows, rows/4+1, 1), UpsertOptions{})); result.Updated != 2 || result.Inserted != 2 {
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
	if got := readFolder(t, must(Open(table.Lake().Dir())), "t/latest"); !slices.Equal(sorted(got), sorted(want)) {
		t.Errorf("the table has %d rows that differ from the %d expected", len(got), len(want))
	}
}

func TestADryRunThatIsOvertaken(t *testing.T) {
	table := newKeyedTable(t, 10)
	must(table.DeleteKeys(t.Context(), csvOf(0, 1, 1, 0), DeleteOptions{}))
	other := must(must(Open(table.Lake().Dir())).Table(t.Context(), "t"))
	table.Lake().engine().Store = watchedStore{table.Lake().engine().Store, func(string) {
		must(other.Upsert(t.Context(), csvOf(1, 5, 1, 1), UpsertOptions{}))
	}}
	result := must(table.Upsert(t.Context(), csvOf(0, 10, 1, 2), UpsertOptions{WriteOptions: WriteOptions{DryRun: true}}))
	if result.Inserted != 1 || result.Updated != 9 || must(other.Info(t.Context())).Version != 2 {
		t.Errorf("got %+v", result)
	}
}
