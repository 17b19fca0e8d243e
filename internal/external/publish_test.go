package external

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"lakefs-mount/internal/external/delta"
	"lakefs-mount/internal/external/publish"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
)

func TestAnExportCommitsOnlyTheDifference(t *testing.T) {
	f := newFixture(t)
	got := []publish.Result{f.publish("1 a x", "2 b y"), must(f.export()), f.publish("2 new y")}
	want := []publish.Result{
		{Version: 0, Committed: true, Rows: 2, Added: 2},
		{Version: 0, Rows: 2, Kept: 2},
		{Version: 1, Committed: true, Rows: 2, Added: 1, Removed: 1, Kept: 1},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAnExportRefusesAFolderThatIsNotItsOwn(t *testing.T) {
	f, other := newFixture(t), newFixture(t)
	f.publish("1 a x")
	other.dest = f.dest
	if _, err := other.export(); !errors.Is(err, lake.ErrExists) {
		t.Errorf("another table's export: got %v", err)
	}
	const theirs = `{"add": {"path": "theirs.parquet", "size": 1, "dataChange": true}}`
	must(0, os.WriteFile(filepath.Join(f.dest, delta.CommitName(1)), []byte(theirs), 0o666))
	_, err := f.export()
	f.wantError(err, "had its rows changed by another writer in version 1")
}

func TestADeltaExportThatIsOvertakenLeavesNothing(t *testing.T) {
	f := newFixture(t)
	must(f.export())
	f.upsert("1 a x")

	const theirs = `{"commitInfo": {}}`
	contested := filepath.Join(f.dest, delta.CommitName(1))
	overtake := func(int64, int64) { must(0, os.WriteFile(contested, []byte(theirs), 0o666)) }
	_, err := publish.Delta(t.Context(), f.exporter, "t", f.dest, read.ExportOptions{Progress: overtake})
	f.wantError(err, "another writer committed version 1")
	left, log := must(os.ReadDir(f.dest)), must(os.ReadDir(filepath.Dir(contested)))
	if found := string(must(os.ReadFile(contested))); found != theirs || len(left) != 1 || len(log) != 2 {
		t.Fatalf("their commit is %s, and the folders hold %v and %v", found, left, log)
	}

	want := publish.Result{Version: 2, Committed: true, Rows: 1, Added: 1}
	if got := must(f.export()); got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
