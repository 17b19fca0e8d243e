package maintain_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

// engineFile writes a file into the location of the table with an id, as an engine would, and returns its path.
func engineFile(l *lake.Lake, id, name string, data []byte) string {
	path := l.Store.Locate(lake.LocationOf(id) + "/" + name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o777))
	must(0, os.WriteFile(path, data, 0o666))
	return path
}

func parquetOf(t *testing.T, rows ...string) []byte {
	return must(os.ReadFile(storedFiles(writetest.New(t, write.Create{Inputs: lines(rows...)}), ".parquet")[0]))
}

func manifestOf(content spec.Content, paths ...string) []byte {
	m := spec.Manifest{Schema: new(spec.Schema), Spec: new(spec.PartitionSpec), Content: content}
	for _, path := range paths {
		file := spec.DataFile{Content: content, Path: "file://" + path, Format: spec.Parquet, RecordCount: 1, Size: 1}
		m.Entries = append(m.Entries, spec.Entry{Status: spec.Added, File: file})
	}
	data, _, err := spec.WriteManifest(&m)
	return must(data, err)
}

// expectInLocations compares the names of all files and folders in the lake's locations.
func expectInLocations(t *testing.T, l *lake.Lake, want string) {
	t.Helper()
	var got []string
	must(0, filepath.WalkDir(l.Store.Locate(lake.LocationsFolder), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !inventory.IsTableFolder(entry.Name()) && entry.Name() != filepath.Base(lake.LocationsFolder) {
			got = append(got, entry.Name())
		}
		return localfs.IgnoreMissing(err)
	}))
	if slices.Sort(got); strings.Join(got, " ") != want {
		t.Errorf("the locations have %q; want %q", got, want)
	}
}

func TestVacuumGivesEnginesADayToCommit(t *testing.T) {
	t.Parallel()
	table := writetest.Keyed(t, 2)
	l, old := table.Lake, time.Now().Add(-25*time.Hour)
	outside := filepath.Join(t.TempDir(), "outside.parquet")
	must(0, os.WriteFile(outside, nil, 0o666))
	running := engineFile(l, table.ID, "data/running.parquet", []byte("rows"))
	must(0, os.Symlink(filepath.Dir(outside), filepath.Join(filepath.Dir(running), "link")))
	failed := engineFile(l, table.ID, "data/a=1/b=2/failed.parquet", []byte("rows"))
	for _, path := range []string{outside, failed, filepath.Dir(failed), filepath.Dir(filepath.Dir(failed)), engineFile(l, lake.RandomID(), "uncreated.parquet", nil)} {
		must(0, os.Chtimes(path, old, old))
	}
	options := atOnce()
	options.DryRun = true
	if result := must(maintain.VacuumTable(t.Context(), table.Table, options)); result.Files != 1 || result.Bytes != 4 || result.Spared != 2 {
		t.Errorf("a dry run gives %+v", result)
	}
	must(maintain.Vacuum(t.Context(), l, maintain.VacuumOptions{}))
	expectInLocations(t, l, "a=1 b=2 data failed.parquet link running.parquet uncreated.parquet")
	must(maintain.Vacuum(t.Context(), l, atOnce()))
	expectInLocations(t, l, "data link running.parquet")
	must(write.Drop{}.Run(t.Context(), l, "t", write.Options{}))
	must(maintain.Vacuum(t.Context(), l, atOnce()))
	expectInLocations(t, l, "")
	must(os.Stat(outside))
}

func TestPurgeDeletesOnlyTheUncommittedFilesThatHaveItsRows(t *testing.T) {
	t.Parallel()
	byKey := purge.Purge{Keys: jsonRows(`{"id":1}`)}
	byPredicate := purge.Purge{Where: new(writetest.Where(func(row string) bool { return strings.Contains(row, `"id":1`) }))}
	for _, op := range []purge.Purge{byKey, byPredicate} {
		table := writetest.Keyed(t, 2)
		l, uncreated, other := table.Lake, lake.RandomID(), lake.RandomID()
		matching := engineFile(l, table.ID, "data/v=7/w=8/matching.parquet", parquetOf(t, `{"id":1,"v":7}`, `{"id":5,"v":7}`))
		clean := engineFile(l, table.ID, "data/clean.parquet", parquetOf(t, `{"id":6,"v":9}`))
		engineFile(l, table.ID, "data/keys.parquet", parquetOf(t, `{"id":1}`))
		engineFile(l, table.ID, "data/positions.parquet", parquetOf(t, `{"file_path":"v=7","pos":0}`))
		engineFile(l, table.ID, "metadata/clean.avro", manifestOf(spec.Data, clean))
		engineFile(l, table.ID, "metadata/both.avro", manifestOf(spec.Data, clean, matching))
		engineFile(l, table.ID, "metadata/rewritten.avro", manifestOf(spec.Data, storedFiles(table, ".parquet")...))
		engineFile(l, table.ID, "metadata/sketch.stats", []byte("PFA1"))
		engineFile(l, uncreated, "first.parquet", parquetOf(t, `{"id":1,"v":0}`))
		engineFile(l, other, "other.parquet", parquetOf(t, `{"name":"x"}`))
		engineFile(l, other, "other.avro", nil)
		must(op.Run(t.Context(), table.Table, write.Options{}))
		expectInLocations(t, l, "clean.avro clean.parquet data metadata other.avro other.parquet")
	}
}

func TestPurgeSearchesUncommittedFilesByFieldID(t *testing.T) {
	t.Parallel()
	table := writetest.New(t, write.Create{Schema: must(schema.Parse("a string, b string, d duration(s)")), Inputs: jsonRows(`{}`)})
	engineFile(table.Lake, table.ID, "matching.parquet", parquetOf(t, `{"a":"secret","b":"x","d":5}`))
	engineFile(table.Lake, table.ID, "clean.parquet", parquetOf(t, `{"a":"x","b":"x","d":5}`))
	engineFile(table.Lake, table.ID, "swapped.parquet", parquetOf(t, `{"a":"secret","b":"x"}`))
	table.Alter("rename a=c", "rename b=a", "rename c=b")
	where := writetest.Where(func(row string) bool { return strings.Contains(row, `"b":"secret"`) })
	must(purge.Purge{Where: &where}.Run(t.Context(), table.Table, write.Options{}))
	expectInLocations(t, table.Lake, "clean.parquet")
}

func TestPurgeNamesAFileThatAnEngineIsWriting(t *testing.T) {
	t.Parallel()
	table := writetest.Keyed(t, 2)
	path := engineFile(table.Lake, table.ID, "data/open.parquet", parquetOf(t, `{"id":1,"v":7}`)[:40])
	_, err := purge.Purge{Keys: jsonRows(`{"id":1}`)}.Run(t.Context(), table.Table, write.Options{})
	if !errors.Is(err, purge.ErrNotAllPurged) || !strings.Contains(err.Error(), path) {
		t.Errorf("the purge gives %v", err)
	}
	must(maintain.VacuumTable(t.Context(), table.Table, maintain.VacuumOptions{Grace: new(time.Duration(0))}))
	must(purge.Purge{Keys: jsonRows(`{"id":1}`)}.Run(t.Context(), table.Table, write.Options{}))
	expectInLocations(t, table.Lake, "")
}
