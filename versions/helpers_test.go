package versions

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain/purge"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// The tests name their variables lake, which hides the package.
const dataFolder, metaFile, tombstonesOption = lake.DataFolder, lake.MetaFile, lake.TombstonesOption

type inlining = lake.Inlining

var (
	allFiles  = inlining{Batch: 1}
	allInline = inlining{CommitBytes: 1 << 20, LakeBytes: 1 << 30, Batch: 64}
	// With tinyInlining, some commits of a few rows are too large to be inline, and most write out older objects.
	tinyInlining = inlining{CommitBytes: 2500, LakeBytes: 1000, Batch: 2}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tinySizes make a few rows take several groups and files, and spill.
var tinySizes = lake.FileSizes{GroupRows: 3, GroupBytes: 1 << 20, FileBytes: 300, WaitingBytes: 2000}

var tinySortSizes = spill.Sizes{RunBytes: 256, HeldBytes: 300, FanIn: 3}

func newLake(t *testing.T) *Lake {
	return must(OpenOrNew(filepath.Join(t.TempDir(), "lake")))
}

// newSharedLake has its metadata in PostgreSQL and its files on S3.
func newSharedLake(t *testing.T) *Lake {
	return joinLake(t, InitOptions{Meta: testutil.Postgres(t), Data: testutil.S3(t)})
}

func joinLake(t *testing.T, options InitOptions) *Lake {
	dir := filepath.Join(t.TempDir(), "lake")
	must(Init(t.Context(), dir, options))
	lake := must(Open(dir))
	t.Cleanup(func() { endListings(lake) })
	return lake
}

// eachSeed runs a model test on a local lake for each of some seeds, and on a shared one, which is far slower, for one of them.
// The seeds take turns in how many objects are inline.
func eachSeed(t *testing.T, seeds uint64, test func(t *testing.T, seed uint64, lake *Lake)) {
	for seed := range seeds {
		kinds := map[string]func(*testing.T) *Lake{"seed ": newLake}
		if seed == 1 && !testing.Short() || *modelShared {
			kinds["shared, seed "] = newSharedLake
		}
		for name, newLake := range kinds {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				t.Parallel()
				lake := newLake(t)
				lake.engine().Inlining = []inlining{tinyInlining, allInline, allFiles}[seed%3]
				test(t, seed, lake)
			})
		}
	}
}

// jsonInputs makes an input of each line, so that rows arrive in many batches.
func jsonInputs(lines ...string) (inputs []Input) {
	for _, line := range lines {
		inputs = append(inputs, Input{Path: "rows.jsonl", Reader: strings.NewReader(line)})
	}
	return inputs
}

func newTable(t *testing.T, lake *Lake, columns string, partitionBy ...string) *Table {
	must(lake.Create(t.Context(), "t", nil, CreateOptions{Schema: must(schema.Parse(columns)), PartitionBy: partitionBy}))
	return must(lake.Table(t.Context(), "t"))
}

func readRows(t *testing.T, lake *Lake, path string) []string {
	t.Helper()
	return writetest.Rows(t, lake.engine(), path)
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

func readFolder(t *testing.T, lake *Lake, folder string) []string {
	t.Helper()
	return writetest.ReadFolder(t, lake.engine(), folder)
}

// listings are the files that some folders have listed, with their contents then.
type listings map[string][]byte

func (l listings) add(t *testing.T, lake *Lake, folders ...string) {
	for _, folder := range folders {
		for _, name := range must(fs.Glob(lake.FS(t.Context()), folder+"/*")) {
			if l[name] == nil {
				l[name] = must(fs.ReadFile(lake.FS(t.Context()), name))
			}
		}
	}
}

// check uses a lake that has not seen the names.
func (l listings) check(t *testing.T, lake *Lake) {
	ctx, done := Reading(t.Context())
	defer done()
	tree := must(Open(lake.Dir())).FS(ctx)
	for name, want := range l {
		if got, err := fs.ReadFile(tree, name); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s no longer has its content: %v", name, err)
		}
	}
}

// endListings is as if an hour had passed.
func endListings(lake *Lake) { lake.engine().TimedLeases.Holder().Release() }

func expectSound(t *testing.T, lake *Lake) CheckResult {
	t.Helper()
	result := must(lake.Check(t.Context(), CheckOptions{}))
	if len(result.Faults) > 0 {
		t.Fatalf("check finds %v", result.Faults)
	}
	return result
}

var where = writetest.Where

func deleteWhere(ctx context.Context, table *Table, test func(row string) bool) (Result, error) {
	return writetest.DeleteWhere(test).Run(ctx, table.engine(), write.Options{})
}

func newRows() (rows []string) {
	for id := range 10 {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"p":%d}`, id, id%2))
	}
	return rows
}

func purgeWhere(ctx context.Context, table *Table, where edit.Predicate, options WriteOptions) (Result, error) {
	return purge.Purge{Where: &where}.Run(ctx, table.engine(), options.engine())
}

// storedVersion returns the commit, the files and the index runs of a version.
func storedVersion(t *testing.T, table *Table, version string) (c meta.Commit, files []manifest.File, runs []meta.StackedRun) {
	err := table.engine().View(t.Context(), func(tx *meta.Tx, entry meta.Table) error {
		c = must(lake.FindVersion(tx, entry, version))
		files, runs = manifest.Files(must(tx.Manifest(entry, c.Version))), must(tx.Runs(entry, c))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return c, files, runs
}
