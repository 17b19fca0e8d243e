package versions

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

func TestDamageIsNotMergedOrTakenForAMissingKey(t *testing.T) {
	for _, extension := range []string{".parquet", ".bitmaps", ".index"} {
		lake := newLake(t)
		lake.engine().Inlining = allFiles
		must(lake.Create(t.Context(), "t", jsonInputs(newRows()...), CreateOptions{Key: []string{"id"}, Merge: MergeOnWrite}))
		table := must(lake.Table(t.Context(), "t"))
		must(table.DeleteKeys(t.Context(), jsonInputs(`{"id":0}`), DeleteOptions{}))
		for _, name := range must(filepath.Glob(filepath.Join(lake.Dir(), dataFolder, "*", "*"+extension))) {
			data := must(os.ReadFile(name))
			for i := 10; i < min(len(data), 60); i++ {
				data[i] ^= 1
			}
			if err := os.WriteFile(name, data, 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := table.Upsert(t.Context(), jsonInputs(`{"id":1,"p":7}`), UpsertOptions{}); err == nil || !strings.Contains(err.Error(), "checksum") {
			t.Errorf("with damaged %s, an upsert gives %v", extension, err)
		}
		name := must(fs.Glob(lake.FS(t.Context()), "t/changes/1/*"))[0]
		if _, err := fs.ReadFile(lake.FS(t.Context()), name); extension != ".index" && (err == nil || !strings.Contains(err.Error(), "checksum")) {
			t.Errorf("with damaged %s, reading changes gives %v", extension, err)
		}
	}
}

// tendedTable has every kind of object and of entry: v2 has deleted the key 0 at ts 1, and v3 has been sorted.
func tendedTable(t *testing.T, where inlining) (*Table, *disk) {
	d := faultsBase(t, CreateOptions{Key: []string{"id"}, Precombine: []string{"ts"}}, where)
	table := must(lakeOn(t, t.TempDir(), d).Table(t.Context(), "t"))
	must(table.Compact(t.Context(), CompactOptions{SortBy: []string{"ts"}}))
	must(table.Upsert(t.Context(), rowsOfIDs(2, 2), UpsertOptions{}))
	return table, d
}

func TestCheckFindsEveryFlippedByte(t *testing.T) {
	t.Parallel()
	table, d := tendedTable(t, allInline)
	stride, objects := inFullOrShort(13, 211), d.inlineObjects()
	if len(objects) == 0 || len(objects) == d.count() {
		t.Fatalf("%d of %d objects are inline; want some", len(objects), d.count())
	}
	for name, object := range d.objects {
		if !object.isDeleted {
			objects[name] = object.data
		}
	}
	for name, data := range objects {
		for at := 0; at < len(data); at += min(stride, 1+len(data)/8) {
			data[at] ^= 1 << (at % 8)
			faults := must(table.Lake().Check(t.Context(), CheckOptions{})).Faults
			if len(faults) != 1 || faults[0].File != path.Join(dataFolder, name) || len(faults[0].Versions)+len(faults[0].Changes) == 0 {
				t.Fatalf("with byte %d of %s flipped, check finds %v", at, name, faults)
			}
			data[at] ^= 1 << (at % 8)
		}
	}
	for key, value := range d.saved {
		damaged := newDisk(d.objects, maps.Clone(d.saved))
		damaged.inlining = allInline
		must(0, damaged.meta.Update(t.Context(), func(tx kv.Tx) error { return tx.Put([]byte(key), append([]byte{value[0] ^ 2}, value[1:]...)) }))
		if result := must(lakeOn(t, table.Lake().Dir(), damaged).Check(t.Context(), CheckOptions{})); len(result.Faults) == 0 {
			t.Errorf("with the entry %q damaged, check finds nothing", key)
		}
	}
}

func TestCheckFindsEveryLostEntryThatAVersionNeeds(t *testing.T) {
	t.Parallel()
	table, d := tendedTable(t, allInline)
	for key := range d.saved {
		if !strings.ContainsAny(key[:1], "cslrfdiO") {
			continue
		}
		entries := maps.Clone(d.saved)
		delete(entries, key)
		damaged := newDisk(d.objects, entries)
		damaged.inlining = allInline
		lake := lakeOn(t, table.Lake().Dir(), damaged)
		faults := must(lake.Check(t.Context(), CheckOptions{Repair: key[0] == 'f'})).Faults
		// Without its list, a commit that only added whole files still has its changes.
		if len(faults) == 0 && (key[0] != 'd' || !slices.Equal(describeLake(t, lake), describeLake(t, table.Lake()))) {
			t.Errorf("without the entry %q, check finds nothing", key)
		}
		if key[0] == 'f' && (!faults[0].Repaired || !slices.Equal(describeLake(t, lake), describeLake(t, table.Lake()))) {
			t.Errorf("without the entry %q, a repair gives %v", key, faults)
		}
	}
}

func TestRepairIndexesTheRowsAgain(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(*Table, *disk, meta.Commit, []meta.StackedRun) error{
		"an old index": func(table *Table, _ *disk, head meta.Commit, runs []meta.StackedRun) error {
			head.TopRun = runs[0].Below
			return table.Lake().engine().Update(t.Context(), func(tx *meta.Tx) error { return tx.PutCommit(table.ID(), head) })
		},
		"a missing run of v0": func(table *Table, d *disk, _ meta.Commit, _ []meta.StackedRun) error {
			_, _, runs := storedVersion(t, table, "0")
			return d.Delete(t.Context(), runs[0].Object)
		},
		"a damaged run": func(_ *Table, d *disk, _ meta.Commit, runs []meta.StackedRun) error {
			return d.change(false, func() { d.objects[runs[0].Object].data[1]++ })
		},
	} {
		table, d := tendedTable(t, allFiles)
		newest, _, runs := storedVersion(t, table, "latest")
		want := describeLake(t, table.Lake())
		must(0, damage(table, d, newest, runs))
		for _, repairs := range []bool{false, true} {
			faults := must(table.Lake().Check(t.Context(), CheckOptions{Repair: repairs})).Faults
			if len(faults) != 1 || !faults[0].Repairable || faults[0].Repaired != repairs {
				t.Fatalf("with %s, check gives %+v", name, faults)
			}
		}
		expectSound(t, table.Lake())
		if result := must(table.Upsert(t.Context(), rowsOfIDs(0, 0, 1, 2, 6), UpsertOptions{})); result.Stale != 4 || !slices.Equal(describeLake(t, table.Lake()), want) {
			t.Errorf("after the repair of %s, late rows give %+v", name, result)
		}
		must(table.Restore(t.Context(), "first", WriteOptions{}))
		expectSound(t, table.Lake())
	}
}
