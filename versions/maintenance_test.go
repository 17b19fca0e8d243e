package versions

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/manifest"
)

func TestARestoreGetsPastDamageToTheNewestVersion(t *testing.T) {
	for _, object := range []func(manifest.File) string{
		func(f manifest.File) string { return f.Object }, func(f manifest.File) string { return f.Bitmap.Object }, func(f manifest.File) string { return f.Lineage.Object },
	} {
		table, d := tendedTable(t, allFiles)
		_, files, _ := storedVersion(t, table, "latest")
		must(0, d.Delete(t.Context(), object(files[slices.IndexFunc(files, func(f manifest.File) bool { return f.Bitmap != nil })])))
		must(table.Restore(t.Context(), "first", WriteOptions{}))
		endListings(table.Lake())
		must(table.Vacuum(t.Context(), atOnce()))
		expectRows(t, table.Lake(), "t/latest", readRows(t, table.Lake(), "t/v0")...)
		expectSound(t, table.Lake())
	}
}

func TestAPredicateSelectsTombstonesThatHaveNoRow(t *testing.T) {
	table, _ := tendedTable(t, allInline)
	must(table.DeleteKeys(t.Context(), rowsOfIDs(5, 8, 9), DeleteOptions{}))
	must(purgeWhere(t.Context(), table, where(func(row string) bool { return row == `{"id":8,"p":null,"ts":5}` }), WriteOptions{}))
	if result := must(table.Upsert(t.Context(), rowsOfIDs(1, 8, 9), UpsertOptions{})); result.Inserted != 1 || result.Stale != 1 {
		t.Errorf("late rows give %+v", result)
	}
}

func TestOlderFormatsCanBeMaintained(t *testing.T) {
	t.Parallel()
	for fixture, name := range map[string]string{"format1": "people", "format2": "write", "format3": "t"} {
		lake := openFixture(t, fixture)
		expectSound(t, lake)
		table, first := must(lake.Table(t.Context(), name)), readRows(t, lake, name+"/v1")
		isChosen := func(row string) bool { return strings.Contains(row, `"id":2,`) || strings.Contains(row, `"key":2,`) }
		if result := must(purgeWhere(t.Context(), table, where(isChosen), WriteOptions{})); result.Purged == 0 {
			t.Errorf("a purge of %s gives %+v", fixture, result)
		}
		expectSound(t, lake)
		must(table.Compact(t.Context(), CompactOptions{}))
		must(table.Restore(t.Context(), "1", WriteOptions{}))
		endListings(lake)
		must(lake.Vacuum(t.Context(), atOnce()))
		expectRows(t, lake, name+"/latest", slices.DeleteFunc(first, func(row string) bool { return isChosen(row) || strings.Contains(row, `"id":"2"`) })...)
		expectSound(t, lake)
	}
}

func TestRenamesBesideWritersAndMaintenance(t *testing.T) {
	const rounds = 8
	eachSeed(t, 1, func(t *testing.T, _ uint64, lake *Lake) {
		ctx := t.Context()
		must(lake.Create(ctx, "t0", jsonInputs(`{"id":-1}`), CreateOptions{Key: []string{"id"}}))
		table, backup := must(lake.Table(ctx, "t0")), t.TempDir()
		var all errgroup.Group
		for _, step := range []func(i int) (any, error){
			func(i int) (any, error) {
				return lake.Rename(ctx, fmt.Sprint("t", i), fmt.Sprint("t", i+1), WriteOptions{})
			},
			func(i int) (any, error) {
				return table.Append(ctx, jsonInputs(fmt.Sprintf(`{"id":%d}`, i)), WriteOptions{})
			},
			func(int) (any, error) { return table.Compact(ctx, CompactOptions{}) },
			func(int) (any, error) { return lake.Vacuum(ctx, atOnce()) },
			func(int) (any, error) { return lake.Backup(ctx, backup, BackupOptions{}) },
		} {
			all.Go(func() (err error) {
				for i := 0; i < rounds && err == nil; i++ {
					_, err = step(i)
				}
				return err
			})
		}
		must(table.PurgeKeys(ctx, jsonInputs(`{"id":-1}`), WriteOptions{}))
		must(0, all.Wait())
		if tables := must(lake.Tables(ctx)); len(tables) != 1 || tables[0].Name != fmt.Sprint("t", rounds) || tables[0].Rows != rounds {
			t.Errorf("the lake has %+v", tables)
		}
		expectSound(t, lake)
		expectSound(t, must(Open(backup)))
	})
}
