package maintain_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

func TestVacuumSparesTheFilesOfARunningWrite(t *testing.T) {
	t.Parallel()
	table := writetest.New(t, write.Create{Schema: must(schema.Parse("id int, v int")), PartitionBy: []string{"v"}})
	rows := append(writetest.Lines(0, 5, 0), writetest.Lines(5, 10, 1)...)
	vacuum := func() { must(maintain.Vacuum(t.Context(), must(lake.Open(table.Lake.Dir)), atOnce())) }
	writetest.Overtake(table.Lake, func() {}, vacuum, func() {}, vacuum) // each time, one file has been made
	table.Do(write.Append{Inputs: jsonRows(rows...)})
	must(write.Create{Inputs: jsonRows(rows...), PartitionBy: []string{"v"}}.Run(t.Context(), table.Lake, "new", write.Options{}))
	table.Expect("t/latest", rows...)
	table.Expect("new/latest", rows...)
}

func TestAnOpenFileOutlastsItsListingAndTheCache(t *testing.T) {
	t.Parallel()
	table := writetest.Keyed(t, 100)
	table.Do(write.Delete{Inputs: csvRows(0, 100, 2, 0)})
	name := must(fs.Glob(table.Tree.FS(t.Context()), "t/latest/*"))[0]
	want, file := must(fs.ReadFile(table.Tree.FS(t.Context()), name)), must(table.Tree.FS(t.Context()).Open(name))
	table.Do(write.Overwrite{Inputs: csvRows(0, 1, 1, 1)})
	table.Lake.TimedLeases.Holder().Release()
	must(0, os.RemoveAll(filepath.Join(table.Lake.Dir, lake.CacheName)))
	if result := must(maintain.VacuumTable(t.Context(), table.Table, atOnce())); result.InUse != 1 || result.Removed != 1 {
		t.Errorf("with a file open, vacuum gives %+v", result)
	}
	if got, err := io.ReadAll(file); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the file has %d bytes of %d, %v", len(got), len(want), err)
	}
	must(0, file.Close())
	if result := must(maintain.VacuumTable(t.Context(), table.Table, atOnce())); result.Kept != 1 {
		t.Errorf("once it is closed, vacuum gives %+v", result)
	}
	if _, err := fs.Stat(table.Tree.FS(t.Context()), name); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("its name gives %v", err)
	}
}

func TestVacuumDeletesNothingIfAManifestEntryIsLost(t *testing.T) {
	t.Parallel()
	table := writetest.Keyed(t, 10)
	must(0, table.Lake.Update(t.Context(), func(tx *meta.Tx) error {
		return errors.Join(tx.DeleteManifestEntry(table.ID, must(tx.Manifest(must(table.Entry(tx)), 0))[0]), tx.DeleteChanges(table.ID, 0))
	}))
	if _, err := maintain.Vacuum(t.Context(), table.Lake, atOnce()); !errors.Is(err, lake.ErrDamaged) || len(must(table.Lake.ObjectNames(t.Context(), table.ID))) != 2 {
		t.Errorf("vacuum gives %v", err)
	}
}

func TestVacuumDeletesNothingIfTheLakeHasLostItsSettings(t *testing.T) {
	t.Parallel()
	table := writetest.Keyed(t, 10)
	must(0, os.Remove(filepath.Join(table.Lake.Dir, lake.SettingsName)))
	if _, err := maintain.Vacuum(t.Context(), must(lake.OpenOrNew(table.Lake.Dir)), atOnce()); !errors.Is(err, lake.ErrNotFound) || len(writetest.Rows(t, table.Tree, "t")) != 10 {
		t.Errorf("vacuum gives %v", err)
	}
}
