package versions

import (
	"errors"
	"testing"

	"lakefs-mount/meta"
)

func newOrderedTable(t *testing.T, rows ...string) *Table {
	lake := newLake(t)
	must(lake.Create(t.Context(), "t", jsonInputs(rows...), CreateOptions{Key: []string{"id"}, Precombine: []string{"ts"}}))
	return must(lake.Table(t.Context(), "t"))
}

func expectStale(t *testing.T, table *Table, row string) {
	t.Helper()
	if result := must(table.Upsert(t.Context(), jsonInputs(row), UpsertOptions{})); result.Stale != 1 || !result.Unchanged {
		t.Errorf("the late row %s gives %+v", row, result)
	}
}

func TestAnOverwriteOfALostFileLeavesTombstones(t *testing.T) {
	table := newOrderedTable(t, `{"id":1,"ts":9}`, `{"id":2,"ts":9}`, `{"id":3,"ts":9}`)
	_, files, _ := storedVersion(t, table, "latest")
	for _, f := range files {
		must(0, table.Lake().engine().Store.Delete(t.Context(), f.Object))
	}
	must(table.Overwrite(t.Context(), jsonInputs(`{"id":2,"ts":1}`), OverwriteOptions{}))
	expectStale(t, table, `{"id":1,"ts":3}`)
	expectStale(t, table, `{"id":3,"ts":3}`)
	must(table.Upsert(t.Context(), jsonInputs(`{"id":2,"ts":2}`), UpsertOptions{}))
	expectRows(t, table.Lake(), "t/latest", `{"id":2,"ts":2}`)
}

func TestATombstoneBelowAnOlderReleasesHorizonCounts(t *testing.T) {
	table := newOrderedTable(t, `{"id":1,"ts":9}`)
	must(table.DeleteKeys(t.Context(), jsonInputs(`{"id":1}`), DeleteOptions{}))
	must(table.Append(t.Context(), jsonInputs(`{"id":2,"ts":9}`), WriteOptions{}))
	must(0, table.Lake().engine().Update(t.Context(), func(tx *meta.Tx) error {
		entry, err := table.engine().Entry(tx)
		entry.Horizon = entry.Head
		return errors.Join(err, tx.PutTable(entry))
	}))
	expectStale(t, table, `{"id":1,"ts":3}`)
}
