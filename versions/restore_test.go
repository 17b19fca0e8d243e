package versions

import (
	"slices"
	"testing"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/schema"
)

func TestARestoreFindsWhatConversionsThereAndBackHaveChanged(t *testing.T) {
	lake := newLake(t)
	must(lake.Create(t.Context(), "t", jsonInputs(`{"id":1,"s":"1.50"}`), CreateOptions{Key: []string{"id"}, Schema: must(schema.Parse("id int, s string"))}))
	table := must(lake.Table(t.Context(), "t"))
	alter(t, table, "type s=float64")
	alter(t, table, "type s=string")
	for _, version := range []string{"0", "2"} {
		if result := must(table.Restore(t.Context(), version, WriteOptions{})); result.Updated != 1 {
			t.Errorf("restoring v%s gives %+v", version, result)
		}
		expectRows(t, lake, "t/latest", readRows(t, lake, "t/v"+version)...)
	}
}

func TestARestoreGetsPastDamageToTheNewestVersion(t *testing.T) {
	for _, object := range []func(manifest.File) string{
		func(f manifest.File) string { return f.Object }, func(f manifest.File) string { return f.Bitmap.Object }, func(f manifest.File) string { return f.Lineage.Object },
	} {
		table, d := tendedTable(t)
		_, files, _ := storedVersion(t, table, "latest")
		must(0, d.Delete(t.Context(), object(files[slices.IndexFunc(files, func(f manifest.File) bool { return f.Bitmap != nil })])))
		must(table.Restore(t.Context(), "first", WriteOptions{}))
		endListings(table.Lake())
		must(table.Vacuum(t.Context(), atOnce()))
		expectRows(t, table.Lake(), "t/latest", readRows(t, table.Lake(), "t/v0")...)
		expectSound(t, table.Lake())
	}
}
