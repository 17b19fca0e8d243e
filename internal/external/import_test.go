package external

import (
	"errors"
	"os"
	"slices"
	"testing"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
)

func TestAnImportWithHistoryOutlivesItsSource(t *testing.T) {
	f := newFixture(t)
	f.publish("1 a x", "2 b x")
	f.publish("2 new x", "3 c y")
	f.publish("1 a y")
	op := Import{From: Attach{Path: f.dest}, History: true, Key: []string{"id"}}
	if result := must(op.Run(t.Context(), f.tree, "copy", write.Options{})); result.Version != 2 || result.Rows != 3 {
		t.Errorf("got %+v", result)
	}
	must(0, os.RemoveAll(f.dest))
	f.wantRows("copy/v0", "1 a x", "2 b x")
	f.wantRows("copy/v1", "1 a x", "2 new x", "3 c y")
	f.wantRows("copy/v2", "1 a y", "2 new x", "3 c y")
	info := must(must(f.tree.Table(t.Context(), "copy")).Info(t.Context()))
	if !slices.Equal(info.Key, []string{"id"}) || !slices.Equal(info.PartitionBy, []string{"p"}) {
		t.Errorf("got %+v", info)
	}
}

func TestAnImportedHistoryStartsAfterWhatTheSourceHasLost(t *testing.T) {
	f := newFixture(t)
	f.publish("1 a x")
	old := f.dataFiles("x")[0]
	f.publish("1 b x")
	f.publish("2 c y")
	must(0, os.Remove(old))
	must(Import{From: Attach{Path: f.dest}, History: true}.Run(t.Context(), f.tree, "copy", write.Options{}))
	f.wantRows("copy/v1", "1 b x")
	f.wantRows("copy/v2", "1 b x", "2 c y")
	if _, err := f.tree.Rows(t.Context(), "copy/v0"); !errors.Is(err, lake.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestAFailedImportLeavesNoTable(t *testing.T) {
	f := newFixture(t)
	f.publish("1 same x", "2 same y")
	must(Import{From: Attach{Path: f.dest}}.Run(t.Context(), f.tree, "unkeyed", write.Options{}))
	_, err := Import{From: Attach{Path: f.dest}, Key: []string{"v"}}.Run(t.Context(), f.tree, "copy", write.Options{})
	f.wantError(err, "more than one row with the key")
	if tables := must(f.tree.Tables(t.Context())); len(tables) != 1 {
		t.Errorf("the lake has %+v", tables)
	}
}
