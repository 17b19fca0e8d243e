package versions

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
)

func idsAndValues(first, end, v int) (rows []string) {
	for id := first; id < end; id++ {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"v":%d}`, id, v))
	}
	return rows
}

func TestFoldingKeepsFilesFewAndRowsInOrder(t *testing.T) {
	t.Parallel()
	const commits = 120
	lake := lakeOn(t, t.TempDir(), newDisk(map[string]*simulatedObject{}, nil))
	lake.engine().Sizes.GroupRows, lake.engine().AutoCompaction.Files = 1000, 8
	must(lake.Create(t.Context(), "t", csvOf(0, 5000, 1, 0), CreateOptions{}))
	table, want := must(lake.Table(t.Context(), "t")), idsAndValues(0, 5000, 0)
	large := must(fs.Glob(lake.FS(t.Context()), "t/latest/*"))[0]
	for i := 1; i <= commits; i++ {
		rows := 1 + (commits-i)%7 // so that the newest is seldom the largest
		if result := must(table.Append(t.Context(), csvOf(len(want), len(want)+rows, 1, i), WriteOptions{})); result.Version != int64(i) {
			t.Fatalf("commit %d gives %+v", i, result)
		}
		want = append(want, idsAndValues(len(want), len(want)+rows, i)...)
		if names := must(fs.Glob(lake.FS(t.Context()), "t/latest/*")); len(names) > 12 || names[0] != large {
			t.Fatalf("v%d has the files %s", i, names)
		}
	}
	if got := readRows(t, lake, "t"); !slices.Equal(got, want) {
		t.Errorf("the table ends with %s", got[5000:])
	}
	alter(t, table, "set auto-compact=false")
	for range 10 {
		if result := must(table.Append(t.Context(), csvOf(0, 1, 1, 0), WriteOptions{})); result.FilesIn > 0 {
			t.Errorf("with auto-compact off, an append gives %+v", result)
		}
	}
}

func TestACompactionThatIsOvertaken(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		meanwhile func(*testing.T, *Table)
		want      []string
	}{
		"upsert and delete": {func(t *testing.T, table *Table) {
			must(table.Upsert(t.Context(), csvOf(8, 12, 1, 9), UpsertOptions{}))
			must(table.DeleteKeys(t.Context(), csvOf(20, 30, 1, 0), DeleteOptions{}))
		}, slices.Concat(idsAndValues(1, 8, 0), idsAndValues(8, 12, 9), idsAndValues(12, 20, 1))},
		"appends that would fold": {func(t *testing.T, table *Table) {
			for id := 30; id < 39; id++ {
				must(table.Append(t.Context(), csvOf(id, id+1, 1, 2), WriteOptions{}))
			}
		}, slices.Concat(idsAndValues(1, 10, 0), idsAndValues(10, 20, 1), idsAndValues(20, 39, 2))},
		"restore": {func(t *testing.T, table *Table) { must(table.Restore(t.Context(), "1", WriteOptions{})) },
			slices.Concat(idsAndValues(0, 10, 0), idsAndValues(10, 20, 1))},
		"conversions": {func(t *testing.T, table *Table) {
			alter(t, table, "type id=string")
			alter(t, table, "type id=int64")
		}, slices.Concat(idsAndValues(1, 10, 0), idsAndValues(10, 20, 1), idsAndValues(20, 30, 2))},
		"vacuum": {func(t *testing.T, table *Table) {
			must(table.Overwrite(t.Context(), csvOf(5, 15, 1, 0), OverwriteOptions{}))
			must(table.Vacuum(t.Context(), atOnce()))
		}, idsAndValues(5, 15, 0)},
	} {
		for _, options := range []struct {
			sortBy []string
			target string // at this size, each file is written again on its own
		}{{}, {sortBy: []string{"v", "id"}}, {target: "1KiB"}} {
			t.Run(fmt.Sprint(name, options), func(t *testing.T) {
				table := newKeyedTable(t, 10)
				lake := table.Lake()
				must(table.Append(t.Context(), csvOf(10, 20, 1, 1), WriteOptions{}))
				must(table.Append(t.Context(), csvOf(20, 30, 1, 2), WriteOptions{}))
				must(table.DeleteKeys(t.Context(), csvOf(0, 1, 1, 0), DeleteOptions{}))
				alter(t, table, "set target-file-size="+options.target)
				var incremental []string
				overtake(lake, func() {
					c.meanwhile(t, table)
					if name != "vacuum" {
						incremental = readRows(t, lake, "t/incremental/0..")
					}
				})
				result := must(table.Compact(t.Context(), CompactOptions{SortBy: options.sortBy}))
				if expectRows(t, lake, "t/latest", c.want...); !result.Unchanged {
					expectRows(t, lake, fmt.Sprint("t/changes/", result.Version))
				}
				if incremental != nil {
					expectRows(t, lake, "t/incremental/0..", incremental...)
				}
				if again := must(table.Upsert(t.Context(), jsonInputs(strings.Join(c.want, "\n")), UpsertOptions{})); !again.Unchanged {
					t.Errorf("upserting the table's rows gives %+v", again)
				}
				if name == "appends that would fold" && options.target == "" && result.FilesIn != 3 {
					t.Errorf("the compaction has lost its files to a fold: %+v", result)
				}
				expectSound(t, lake)
			})
		}
	}
}
