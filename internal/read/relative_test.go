package read_test

import (
	"bytes"
	"context"
	"io/fs"
	"slices"
	"testing"
	"time"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
)

// clockedStore is a store whose clock a test sets.
type clockedStore struct {
	kv.Memory
	now time.Time
}

type clockedTx struct {
	kv.Tx
	now time.Time
}

func (tx clockedTx) Now() time.Time { return tx.now }

func (s *clockedStore) View(ctx context.Context, fn func(kv.Tx) error) error {
	return s.Memory.View(ctx, func(tx kv.Tx) error { return fn(clockedTx{tx, s.now}) })
}

func (s *clockedStore) Update(ctx context.Context, fn func(kv.Tx) error) error {
	return s.Memory.Update(ctx, func(tx kv.Tx) error { return fn(clockedTx{tx, s.now}) })
}

// hourlyTable has v0, v1 and v2, an hour apart, and a clock that is half an hour past v2.
func hourlyTable(t *testing.T) (*read.Table, *clockedStore) {
	l, store := must(lake.OpenOrNew(t.TempDir())), &clockedStore{now: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)}
	l.DB = meta.New(store)
	must(write.Create{Inputs: writetest.JSON(`{"id":0}`)}.Run(t.Context(), l, "t", write.Options{}))
	table := must(read.NewTree(l, nil).Table(t.Context(), "t"))
	for _, row := range []string{`{"id":1}`, `{"id":2}`} {
		store.now = store.now.Add(time.Hour)
		must(write.Overwrite{Inputs: writetest.JSON(row)}.Run(t.Context(), table.Table, write.Options{}))
	}
	store.now = store.now.Add(30 * time.Minute)
	return table, store
}

func TestARelativeTimeFollowsTheLakesClock(t *testing.T) {
	table, store := hourlyTable(t)
	tree := table.Tree.FS(t.Context())
	listed := map[string][]byte{}
	for _, folder := range []string{"t/at/2h ago", "t/changes/2h ago..", "t/changes/2h ago..2", "t/incremental/2h ago..1"} {
		for _, name := range must(fs.Glob(tree, folder+"/*")) {
			listed[name] = must(fs.ReadFile(tree, name))
		}
	}
	for hour, want := range []string{`{"id":0}`, `{"id":1}`} {
		if got := writetest.ReadFolder(t, table.Tree, "t/at/2h ago"); !slices.Equal(got, []string{want}) {
			t.Errorf("after %d hours, the folder has %v, want %v", hour, got, want)
		}
		if got := must(fs.Stat(tree, "t/at/2h ago")).ModTime().Hour(); got != hour {
			t.Errorf("after %d hours, the folder is dated at hour %d", hour, got)
		}
		store.now = store.now.Add(time.Hour)
	}

	// The files that were listed still open, even in a process that has not listed them.
	store.now = store.now.Add(-time.Hour)
	fresh := read.NewTree(table.Lake, nil).FS(t.Context())
	for name, want := range listed {
		if got, err := fs.ReadFile(fresh, name); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s has changed since it was listed: %v", name, err)
		}
	}
	if len(listed) < 4 {
		t.Errorf("only %d files were listed", len(listed))
	}
}

func TestAnOldTagThatLooksLikeARelativeTimeStillResolves(t *testing.T) {
	table, _ := hourlyTable(t)
	if err := table.Lake.Update(t.Context(), func(tx *meta.Tx) error { return tx.PutTag(table.ID, meta.Tag{Name: "1h ago", Version: 0}) }); err != nil {
		t.Fatal(err)
	}
	if got := must(table.Snapshot(t.Context(), "1h ago")).Commit.Version; got != 0 {
		t.Errorf("the name gives v%d, want the tag's v0", got)
	}
	for path, want := range map[string]string{"t/tags/1h ago": `{"id":0}`, "t/at/1h ago": `{"id":1}`} {
		if got := writetest.Rows(t, table.Tree, path); !slices.Equal(got, []string{want}) {
			t.Errorf("%s has %v, want %v", path, got, want)
		}
	}
	must(write.Tag{Name: "1h ago", Version: "v2", Force: true}.Run(t.Context(), table.Table, write.Options{}))
	if got := must(table.Snapshot(t.Context(), "1h ago")).Commit.Version; got != 2 {
		t.Errorf("the moved tag gives v%d, want v2", got)
	}
}
