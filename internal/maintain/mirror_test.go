package maintain_test

import (
	"path/filepath"
	"slices"
	"testing"

	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

func generatedFiles(l *lake.Lake) []string {
	return must(filepath.Glob(l.Store.Locate(lake.IcebergFolder + "/*/*/*")))
}

func TestATableThatEnginesKeepLoadingCanBeVacuumed(t *testing.T) {
	t.Parallel()
	table := writetest.Keyed(t, 4)
	table.Do(write.Delete{Inputs: csvRows(0, 1, 1, 0)})
	table.Do(write.Overwrite{Inputs: csvRows(0, 2, 1, 1)})
	load := func() (snapshots int, endLease func()) {
		ctx, done := lake.Reading(t.Context())
		t.Cleanup(done)
		return len(must(mirror.New(table.Tree).Load(ctx, table.Table)).Metadata.Snapshots), done
	}
	snapshots, endLease := load()
	all := generatedFiles(table.Lake)
	result := must(maintain.VacuumTable(t.Context(), table.Table, atOnce()))
	if snapshots != 3 || result.InUse != 2 || !slices.Equal(generatedFiles(table.Lake), all) {
		t.Errorf("while an engine has %d snapshots, vacuum gives %+v", snapshots, result)
	}
	snapshots, _ = load()
	endLease()
	dry := atOnce()
	dry.DryRun = true
	predicted, before := must(maintain.VacuumTable(t.Context(), table.Table, dry)), generatedFiles(table.Lake)
	result = must(maintain.VacuumTable(t.Context(), table.Table, atOnce()))
	if snapshots != 1 || result.Removed != 2 || result.Files != predicted.Files || len(generatedFiles(table.Lake)) >= len(before) {
		t.Errorf("while an engine has %d snapshots, vacuum gives %+v, and its dry run %+v", snapshots, result, predicted)
	}
}

func TestAFreedTableLeavesNoGeneratedFile(t *testing.T) {
	t.Parallel()
	table := writetest.Keyed(t, 4)
	table.Do(write.Delete{Inputs: csvRows(0, 1, 1, 0)})
	ctx, done := lake.Reading(t.Context())
	must(mirror.New(table.Tree).Load(ctx, table.Table))
	done()
	before := generatedFiles(table.Lake)
	must(write.Drop{}.Run(t.Context(), table.Lake, "t", write.Options{}))
	must(maintain.Vacuum(t.Context(), table.Lake, atOnce()))
	if after := generatedFiles(table.Lake); len(before) == 0 || len(after) > 0 {
		t.Errorf("of %d generated files, these are left: %s", len(before), after)
	}
}

func TestPurgeLeavesNoGeneratedFileThatCouldHaveItsRows(t *testing.T) {
	t.Parallel()
	table := writetest.New(t, write.Create{Inputs: csvRows(0, 4, 1, 0), Schema: must(schema.Parse("id uint64, v int")), Key: []string{"id"}})
	table.Do(write.Delete{Inputs: csvRows(0, 1, 1, 0)})
	served := mirror.New(table.Tree)
	must(served.Load(t.Context(), table.Table))
	before := generatedFiles(table.Lake)
	must(purge.Purge{Keys: jsonRows(`{"id":3}`)}.Run(t.Context(), table.Table, write.Options{}))
	if after := generatedFiles(table.Lake); len(before) == 0 || len(after) > 0 {
		t.Errorf("of %d generated files, these are left: %s", len(before), after)
	}
	if total := must(served.Load(t.Context(), table.Table)).Metadata.Snapshots[0].Summary["total-records"]; total != "3" {
		t.Errorf("v0 then has %s rows", total)
	}
}
