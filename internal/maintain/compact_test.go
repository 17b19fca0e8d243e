package maintain_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
)

func TestACompactionThatIsOvertaken(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		meanwhile func(*testing.T, *writetest.Table)
		want      []string
	}{
		"upsert and delete": {func(_ *testing.T, table *writetest.Table) {
			table.Do(write.Upsert{Inputs: csvRows(8, 12, 1, 9)})
			table.Do(write.Delete{Inputs: csvRows(20, 30, 1, 0)})
		}, slices.Concat(writetest.Lines(1, 8, 0), writetest.Lines(8, 12, 9), writetest.Lines(12, 20, 1))},
		"appends that would auto-compact": {func(_ *testing.T, table *writetest.Table) {
			for id := 30; id < 39; id++ {
				table.Do(write.Append{Inputs: csvRows(id, id+1, 1, 2)})
			}
		}, slices.Concat(writetest.Lines(1, 10, 0), writetest.Lines(10, 20, 1), writetest.Lines(20, 39, 2))},
		"restore": {func(_ *testing.T, table *writetest.Table) { table.Do(restore.Restore{Version: "1"}) },
			slices.Concat(writetest.Lines(0, 10, 0), writetest.Lines(10, 20, 1))},
		"conversions": {func(_ *testing.T, table *writetest.Table) {
			table.Alter("type id=string")
			table.Alter("type id=int64")
		}, slices.Concat(writetest.Lines(1, 10, 0), writetest.Lines(10, 20, 1), writetest.Lines(20, 30, 2))},
		"vacuum": {func(t *testing.T, table *writetest.Table) {
			table.Do(write.Overwrite{Inputs: csvRows(5, 15, 1, 0)})
			must(maintain.VacuumTable(t.Context(), table.Table, atOnce()))
		}, writetest.Lines(5, 15, 0)},
	} {
		for _, options := range []struct {
			sortBy []string
			target string // at this size, each file is written again on its own
		}{{}, {sortBy: []string{"v", "id"}}, {target: "1KiB"}} {
			t.Run(fmt.Sprint(name, options), func(t *testing.T) {
				table := writetest.Keyed(t, 10)
				table.Do(write.Append{Inputs: csvRows(10, 20, 1, 1)})
				table.Do(write.Append{Inputs: csvRows(20, 30, 1, 2)})
				table.Do(write.Delete{Inputs: csvRows(0, 1, 1, 0)})
				table.Alter("set target-file-size=" + options.target)
				var incremental []string
				writetest.Overtake(table.Lake, func() {
					c.meanwhile(t, table)
					if name != "vacuum" {
						incremental = writetest.Rows(t, table.Tree, "t/incremental/0..")
					}
				})
				result := table.Do(maintain.Compact{SortBy: options.sortBy})
				if table.Expect("t/latest", c.want...); !result.Unchanged {
					table.Expect(fmt.Sprint("t/changes/", result.Version))
				}
				if incremental != nil {
					table.Expect("t/incremental/0..", incremental...)
				}
				if again := table.Do(write.Upsert{Inputs: jsonRows(strings.Join(c.want, "\n"))}); !again.Unchanged {
					t.Errorf("upserting the table's rows gives %+v", again)
				}
				if name == "appends that would auto-compact" && options.target == "" && result.FilesIn != 3 {
					t.Errorf("the compaction has lost its files to an auto-compaction: %+v", result)
				}
				expectSound(t, table)
			})
		}
	}
}

func BenchmarkCompact(b *testing.B) {
	const files, rows = 10, 20_000
	for b.Loop() {
		b.StopTimer()
		table := writetest.Keyed(b, rows)
		table.Alter("set auto-compact=false")
		for i := 1; i < files; i++ {
			table.Do(write.Append{Inputs: csvRows(i*rows, (i+1)*rows, 1, i)})
		}
		b.StartTimer()
		if result := table.Do(maintain.Compact{}); result.FilesIn != files {
			b.Fatalf("the compaction gives %+v", result)
		}
	}
}
