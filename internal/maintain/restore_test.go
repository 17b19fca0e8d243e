package maintain_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

func TestARestoreFindsWhatConversionsThereAndBackHaveChanged(t *testing.T) {
	t.Parallel()
	table := writetest.New(t, write.Create{Inputs: jsonRows(`{"id":1,"s":"1.50"}`), Key: []string{"id"}, Schema: must(schema.Parse("id int, s string"))})
	table.Alter("type s=float64")
	table.Alter("type s=string")
	for _, version := range []string{"0", "2"} {
		if result := table.Do(restore.Restore{Version: version}); result.Updated != 1 {
			t.Errorf("restoring v%s gives %+v", version, result)
		}
		table.Expect("t/latest", writetest.Rows(t, table.Tree, "t/v"+version)...)
	}
}

// The matcher keeps so many equal rows in a bitmap.
func TestARestoreMatchesManyEqualRowsAcrossFiles(t *testing.T) {
	t.Parallel()
	sevens := func(rows int) []input.Input {
		return []input.Input{{Path: "rows.csv", Reader: strings.NewReader("n\n" + strings.Repeat("7\n", rows))}}
	}
	table := writetest.New(t, write.Create{Inputs: sevens(70_000)})
	table.Do(write.Overwrite{Inputs: slices.Concat(sevens(69_990), jsonRows(`{"n":8}`))})
	if result := table.Do(restore.Restore{Version: "0"}); result.Inserted != 10 || result.Deleted != 1 || result.Rows != 70_000 {
		t.Errorf("the restore gives %+v", result)
	}
	if written := writetest.Rows(t, table.Tree, "t/incremental/1.."); len(written) != 10 {
		t.Errorf("%d rows count as written by the restore", len(written))
	}
	expectSound(t, table)
}

func BenchmarkRestore(b *testing.B) {
	table := writetest.Keyed(b, 200_000)
	table.Do(write.Upsert{Inputs: csvRows(0, 200_000, 100, 1)})
	table.Do(maintain.Compact{SortBy: []string{"v"}})
	for version := 0; b.Loop(); version ^= 2 {
		table.Do(restore.Restore{Version: fmt.Sprint(version)})
	}
}
