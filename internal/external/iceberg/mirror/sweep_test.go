package mirror_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/branch"
	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

// named returns the paths of the generated files that a table's metadata leads to.
func (e *engine) named() (paths []string) {
	for i, s := range e.Snapshots {
		paths = append(paths, s.ManifestList)
		for _, listed := range must(spec.ReadManifestList(e.read(s.ManifestList))) {
			paths = append(paths, listed.Path)
		}
		_, live, _ := e.plan(&e.Snapshots[i])
		paths = slices.AppendSeq(paths, maps.Keys(live))
	}
	for i := range paths {
		paths[i] = strings.TrimPrefix(paths[i], "file://")
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return !strings.Contains(path, lake.IcebergFolder) })
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// expectNoGarbage expects some versions, and no generated file that their snapshots do not need.
func expectNoGarbage(t *testing.T, table *writetest.Table, versions string) {
	t.Helper()
	want := checkAll(t, table, versions).named()
	if got := slices.Sorted(slices.Values(append(generated(table, ".avro"), generated(table, ".parquet")...))); !slices.Equal(got, want) {
		t.Errorf("there are the files\n%s\nand the snapshots need\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// convertedTable needs converted copies.
func convertedTable(t *testing.T) *writetest.Table {
	return writetest.New(t, write.Create{Schema: must(schema.Parse("id uint32")), Inputs: writetest.CSV(0, 9, 1, 0), Key: []string{"id"}})
}

func TestVacuumLeavesWhatKeptVersionsNeed(t *testing.T) {
	table := convertedTable(t)
	table.Do(write.Append{Inputs: writetest.CSV(20, 22, 1, 0)})
	table.Do(write.Delete{Inputs: writetest.CSV(0, 1, 1, 0)})
	table.Do(write.Tag{Name: "a", Version: "2"})
	table.Do(write.Delete{Inputs: writetest.CSV(1, 2, 1, 0)})
	table.Do(write.Overwrite{Inputs: writetest.CSV(30, 33, 1, 0)})
	table.Do(write.Append{Inputs: writetest.CSV(40, 42, 1, 0)})
	reader := checkAll(t, table, "v0-v5")
	vacuum(t, table.Table, 0)
	for i := range reader.Snapshots { // the load has leased them
		reader.checkSnapshot(table.Tree, "t", &reader.Snapshots[i])
	}

	table.Lake.TimedLeases.Release()
	before := generated(table, "")
	removed := map[string]manifest.SpanSet{table.ID: {{Last: 5}}}
	if files, size, err := mirror.Sweep(t.Context(), table.Lake, table.ID, &mirror.DryRun{Removed: removed}); err != nil ||
		files != len(before) || size == 0 || !slices.Equal(generated(table, ""), before) {
		t.Errorf("a dry run that frees the table counts %d of %d files, and %d bytes: %v", files, len(before), size, err)
	}
	vacuum(t, table.Table, 0)
	expectNoGarbage(t, table, "v2, v5")

	table.Lake.TimedLeases.Release()
	must(write.Drop{}.Run(t.Context(), table.Lake, "t", write.Options{}))
	if vacuum(t, table.Table, 0); len(generated(table, "")) > 0 {
		t.Errorf("a freed table has left %s", generated(table, ""))
	}
}

func TestPurgeLeavesNothingThatWasGeneratedFromTheRow(t *testing.T) {
	table := convertedTable(t)
	table.Do(write.Append{Inputs: writetest.CSV(20, 22, 1, 0)})
	must(branch.Create{Name: "b"}.Run(t.Context(), table.Lake))
	fork := *table
	fork.Tree = table.Tree.On("b")
	fork.Table = must(fork.Tree.Lake.Table(t.Context(), "t"))
	checkAll(t, table, "v0-v1")
	checkAll(t, &fork, "v0-v1")
	copies := generated(table, ".parquet")
	table.Do(purge.Purge{Keys: writetest.JSON(`{"id":8}`)})
	if left := generated(table, ""); len(copies) != 2 || len(left) != 1 || !slices.Contains(copies, left[0]) {
		t.Errorf("the copies were %s, and the purge has left %s", copies, left)
	}
	expectNoGarbage(t, table, "v0-v2")
	checkAll(t, &fork, "v0-v2")
}

func TestAMovedLakeIsShownAtItsNewPlace(t *testing.T) {
	table := convertedTable(t)
	table.Do(write.Delete{Inputs: writetest.CSV(0, 1, 1, 0)})
	checkAll(t, table, "v0-v1")
	table.Tree.Close()
	must(0, os.Rename(table.Lake.Dir, table.Lake.Dir+" moved"))
	table = writetest.Open(t, table.Lake.Dir+" moved")
	checkAll(t, table, "v0-v1")
	table.Do(write.Overwrite{Inputs: writetest.CSV(30, 33, 1, 0)})
	table.Lake.TimedLeases.Release()
	vacuum(t, table.Table, 0)
	expectNoGarbage(t, table, "v2")
}

func TestVacuumAndPurgeMayNameTheLakeByAnotherPath(t *testing.T) {
	table, link := convertedTable(t), filepath.Join(t.TempDir(), "link")
	table.Do(write.Delete{Inputs: writetest.CSV(0, 1, 1, 0)})
	checkAll(t, table, "v0-v1")
	before := generated(table, "")
	must(0, os.Symlink(table.Lake.Dir, link))
	linked := writetest.Open(t, link)
	if vacuum(t, linked.Table, 0); !slices.Equal(generated(table, ""), before) {
		t.Errorf("an engine is reading %s, and vacuum has left %s", before, generated(table, ""))
	}
	if linked.Do(purge.Purge{Keys: writetest.JSON(`{"id":8}`)}); len(generated(table, "")) > 0 {
		t.Errorf("the purge has left %s", generated(table, ""))
	}
}
