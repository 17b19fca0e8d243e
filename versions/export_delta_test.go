package versions

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lakefs-mount/internal/external/delta"
)

func TestADeltaExportThatIsOvertakenLeavesNothing(t *testing.T) {
	lake, dest := newLake(t), t.TempDir()
	table := newTable(t, lake, "id int64")
	must(lake.ExportDelta(t.Context(), table.Name(), dest, ExportOptions{}))
	must(table.Append(t.Context(), jsonInputs(`{"id": 1}`), WriteOptions{}))

	const theirs = `{"commitInfo": {}}`
	contested := filepath.Join(dest, delta.CommitName(1))
	overtake := func(int64, int64) { must(0, os.WriteFile(contested, []byte(theirs), 0o666)) }
	_, err := lake.ExportDelta(t.Context(), table.Name(), dest, ExportOptions{Progress: overtake})
	if err == nil || !strings.Contains(err.Error(), "another writer committed version 1") {
		t.Fatalf("got %v", err)
	}
	left, log := must(os.ReadDir(dest)), must(os.ReadDir(filepath.Dir(contested)))
	if found := string(must(os.ReadFile(contested))); found != theirs || len(left) != 1 || len(log) != 2 {
		t.Fatalf("their commit is %s, and the folders hold %v and %v", found, left, log)
	}

	want := DeltaExport{Version: 2, Committed: true, Rows: 1, Added: 1}
	if got := must(lake.ExportDelta(t.Context(), table.Name(), dest, ExportOptions{})); got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
