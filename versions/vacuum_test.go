package versions

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	core "lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

func TestVacuumSparesTheFilesOfARunningWrite(t *testing.T) {
	lake := newLake(t)
	table := newTable(t, lake, "id int, p int", "p")
	vacuum := func() { must(must(Open(lake.Dir())).Vacuum(t.Context(), atOnce())) }
	overtake(lake, func() {}, vacuum, func() {}, vacuum) // each time, one file has been made
	must(table.Append(t.Context(), jsonInputs(newRows()...), WriteOptions{}))
	must(lake.Create(t.Context(), "new", jsonInputs(newRows()...), CreateOptions{PartitionBy: []string{"p"}}))
	expectRows(t, lake, "t/latest", newRows()...)
	expectRows(t, lake, "new/latest", newRows()...)
}

func TestAnOpenFileOutlastsItsListingAndTheCache(t *testing.T) {
	table := newKeyedTable(t, 100)
	lake := table.Lake()
	must(table.DeleteKeys(t.Context(), csvOf(0, 100, 2, 0), DeleteOptions{}))
	name := must(fs.Glob(lake.FS(t.Context()), "t/latest/*"))[0]
	want, file := must(fs.ReadFile(lake.FS(t.Context()), name)), must(lake.FS(t.Context()).Open(name))
	must(table.Overwrite(t.Context(), csvOf(0, 1, 1, 1), OverwriteOptions{}))
	endListings(lake)
	must(0, os.RemoveAll(filepath.Join(lake.Dir(), core.CacheName)))
	if result := must(table.Vacuum(t.Context(), atOnce())); result.InUse != 1 || result.Removed != 1 {
		t.Errorf("with a file open, vacuum gives %+v", result)
	}
	if got, err := io.ReadAll(file); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the file has %d bytes of %d, %v", len(got), len(want), err)
	}
	must(0, file.Close())
	if result := must(table.Vacuum(t.Context(), atOnce())); result.Kept != 1 {
		t.Errorf("once it is closed, vacuum gives %+v", result)
	}
	if _, err := fs.Stat(lake.FS(t.Context()), name); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("its name gives %v", err)
	}
}

func TestVacuumDeletesNothingIfARecordIsLost(t *testing.T) {
	table := newKeyedTable(t, 10)
	lake := table.Lake()
	must(0, lake.engine().Update(t.Context(), func(tx *meta.Tx) error {
		return errors.Join(tx.DeleteManifestEntry(table.ID(), must(tx.Manifest(must(table.engine().Entry(tx)), 0))[0]), tx.DeleteChanges(table.ID(), 0))
	}))
	if _, err := lake.Vacuum(t.Context(), atOnce()); !errors.Is(err, ErrDamaged) || len(must(lake.engine().Store.List(t.Context(), table.ID()))) != 2 {
		t.Errorf("vacuum gives %v", err)
	}
}

func TestVacuumDeletesNothingIfTheLakeHasLostItsSettings(t *testing.T) {
	table := newKeyedTable(t, 10)
	must(0, os.Remove(filepath.Join(table.Lake().Dir(), core.SettingsName)))
	if _, err := must(OpenOrNew(table.Lake().Dir())).Vacuum(t.Context(), atOnce()); !errors.Is(err, ErrNotFound) || len(readRows(t, table.Lake(), "t")) != 10 {
		t.Errorf("vacuum gives %v", err)
	}
}
