package hudi

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage/cache"
	"lakefs-mount/schema"
)

func newOptions(t testing.TB) tablelog.Options {
	dir, options := t.TempDir(), tablelog.Options{InstantIndex: new(tablelog.MemoryInstantIndex), Cache: new(view.Cache)}
	options.Cache.Files = new(atomic.Pointer[cache.Cache])
	options.Cache.Files.Store(cache.New(func() (string, error) { return dir, nil }, 1<<30))
	return options
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rowsOf spells each row of some files, with "-" for a null and hexadecimal for a nested value, and sorts them.
func rowsOf(t testing.TB, columns tablelog.Columns, files []manifest.File) (rows []string, _ error) {
	shape := must(view.NewProjection(view.Table{Schema: columns.Schema, Naming: columns.Naming, PartitionBy: columns.PartitionBy}, view.VersionFolder))
	var picker batch.Picker
	err := shape.RelationOfFiles(files).ScanAll(t.Context()).Each(func(b *batch.Batch) error {
		picker.Index(b)
		for row := range b.Rows {
			var cells []string
			for _, n := range shape.Layout.Columns {
				if n.Field.Type.Kind.IsNested() {
					cells = append(cells, fmt.Sprintf("%x", picker.AppendCell(nil, &n, row)))
				} else if value, has := picker.Scalar(n.First, row); has {
					cells = append(cells, string(scalar.Format(nil, &n.Field.Type, value)))
				} else {
					cells = append(cells, "-")
				}
			}
			rows = append(rows, strings.Join(cells, " "))
		}
		return nil
	})
	slices.Sort(rows)
	return rows, err
}

func newestOf(log tablelog.Log) int64 { return log.Versions()[len(log.Versions())-1].Last }

const newest = -1

func read(t testing.TB, r tablelog.Reader, version int64) ([]string, error) {
	log, err := r.Log(t.Context())
	if err != nil {
		return nil, err
	} else if version == newest {
		version = newestOf(log)
	}
	v, err := log.Version(t.Context(), version)
	if err != nil {
		return nil, err
	}
	return rowsOf(t, v.Columns, v.Files)
}

// checkDiffs fails unless each commit's Diff leads from the rows of the version before to the rows of its own version.
func checkDiffs(t testing.TB, r tablelog.Reader) {
	t.Helper()
	log := must(r.Log(t.Context()))
	var before []manifest.File
	for version := range newestOf(log) + 1 {
		v, step := must(log.Version(t.Context(), version)), must(log.Diff(t.Context(), version))
		want := must(rowsOf(t, v.Columns, slices.Concat(v.Files, step.Removed)))
		if got := must(rowsOf(t, v.Columns, slices.Concat(before, step.Added))); !slices.Equal(got, want) {
			t.Fatalf("step %d: the rows before and those added are\n%q, but those after and removed are\n%q", version, got, want)
		}
		before = v.Files
	}
}

// checkDiffs also compares each merge with the files that Hudi's own compaction made of the same logs.
func TestCorpusGivesItsExpectedRows(t *testing.T) {
	cases, _ := filepath.Glob(must(filepath.Abs("../../../../shared/corpus/hudi/*")))
	if len(cases) == 0 {
		t.Skip("the corpus is not in ../shared/corpus/hudi")
	}
	for _, dir := range cases {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			r := NewReader(tablefolder.Local(filepath.Join(dir, "table")), newOptions(t))
			log := must(r.Log(t.Context()))
			v := must(log.Version(t.Context(), newestOf(log)))
			expected := baseFile{folder: tablefolder.Local(dir), name: "expected/latest.parquet"}
			known := schemaOfFile(must(os.ReadFile(expected.folder.Path(expected.name))))
			some := tablelog.Columns{Naming: v.Naming}
			some.Schema.Fields = slices.DeleteFunc(slices.Clone(v.Schema.Fields), func(f schema.Field) bool { return known.Find(f.Name) < 0 })
			if len(some.Schema.Fields) != len(known.Fields) {
				t.Fatalf("the columns are %s, without some of %s", v.Schema, known)
			}
			want := must(rowsOf(t, some, []manifest.File{{Blob: manifest.Blob{Foreign: expected}, Rows: manifest.Uncounted}}))
			if got := must(rowsOf(t, some, v.Files)); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
			checkDiffs(t, r)
		})
	}
}
