package external

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
)

func TestAnAttachedTableFollowsItsSource(t *testing.T) {
	f := newFixture(t)
	f.publish("1 a x", "2 b x")
	if result := must(Attach{Path: f.dest}.Run(t.Context(), f.tree, "a", write.Options{})); result.Version != 0 || result.Rows != 2 {
		t.Errorf("got %+v", result)
	}
	f.wantRows("a/latest", "1 a x", "2 b x")

	f.publish("2 new x", "3 c y")
	f.wantRows("a/latest", "1 a x", "2 new x", "3 c y")
	f.wantRows("a/v0", "1 a x", "2 b x")
	// The commit replaces the file of rows 1 and 2, but only row 2 has changed.
	f.wantRows("a/changes/v0..v1", "2 b x delete", "2 new x insert", "3 c y insert")
}

func TestAVersionThatTheSourceHasVacuumedIsNotFound(t *testing.T) {
	f := newFixture(t)
	f.publish("1 a x")
	old := f.dataFiles("x")[0]
	f.publish("1 b x")
	must(Attach{Path: f.dest}.Run(t.Context(), f.tree, "a", write.Options{}))
	must(0, os.Remove(old))
	if _, err := f.tree.Rows(t.Context(), "a/v0"); !errors.Is(err, lake.ErrNotFound) {
		t.Errorf("got %v", err)
	}
	f.wantRows("a/latest", "1 b x")
}

func TestAttachRefusesWhatItCannotShow(t *testing.T) {
	f := newFixture(t)
	f.publish("1 a x")
	for op, message := range map[Attach]string{
		{Path: filepath.Join(f.dest, "absent")}: "does not exist; give the folder of a Delta, Hudi or Iceberg table",
		{Path: t.TempDir()}:                     "is not a Delta, Hudi or Iceberg table, as it has none of _delta_log, .hoodie and metadata",
		{Path: f.dest, MetaColumns: true}:       "is in the Delta format, and only a Hudi table has meta columns",
	} {
		_, err := op.Run(t.Context(), f.tree, "a", write.Options{})
		f.wantError(err, message)
	}
}
