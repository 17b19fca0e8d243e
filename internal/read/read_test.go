package read_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
	"lakefs-mount/meta/kv"
	"lakefs-mount/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newTable(t testing.TB, columns string) *writetest.Table {
	return writetest.New(t, write.Create{Schema: must(schema.Parse(columns))})
}

func TestExportFindsDamageAndLeavesNothing(t *testing.T) {
	table, out := newTable(t, "id int"), t.TempDir()
	table.Lake.Inlining.CommitBytes = 0 // the test damages a file
	table.Do(write.Append{Inputs: writetest.JSON(`{"id":1}`)})
	stored := must(filepath.Glob(filepath.Join(table.Lake.Dir, lake.DataFolder, "*", "*")))[0]
	data := must(os.ReadFile(stored))
	data[30] ^= 1
	if err := os.WriteFile(stored, data, 0o666); err != nil {
		t.Fatal(err)
	}
	for _, dest := range []string{"folder", "file.parquet", "."} {
		if err := table.Tree.Export(t.Context(), "t", filepath.Join(out, dest), read.ExportOptions{}); err == nil || !strings.Contains(err.Error(), "checksum") {
			t.Errorf("exporting to %s gives %v", dest, err)
		}
	}
	if left := must(os.ReadDir(out)); len(left) > 0 {
		t.Errorf("export left %v", left)
	}
}

func TestEveryVersionOfALongHistoryIsListed(t *testing.T) {
	l := must(lake.OpenOrNew(t.TempDir()))
	l.DB = meta.New(new(kv.Memory))
	must(write.Create{Schema: must(schema.Parse("id int"))}.Run(t.Context(), l, "t", write.Options{}))
	table := must(read.NewTree(l, nil).Table(t.Context(), "t"))
	err := l.Update(t.Context(), func(tx *meta.Tx) (err error) {
		entry := must(table.Entry(tx))
		for commit := must(tx.Commit(entry, 0)); entry.Head < 1001; entry.Head++ {
			commit.Version++
			err = errors.Join(err, tx.PutCommit(table.ID, commit))
		}
		return errors.Join(err, tx.PutTable(entry))
	})
	if err != nil {
		t.Fatal(err)
	}
	tree := table.Tree.FS(t.Context())
	for _, pattern := range []string{"t/v[0-9]*", "t/changes/*"} {
		if listed := must(fs.Glob(tree, pattern)); len(listed) != 1002 {
			t.Errorf("%s matches %d folders", pattern, len(listed))
		}
	}
	if files := must(fs.ReadDir(tree, "t/v1")); len(files) != 1 {
		t.Errorf("an old version holds %v", files)
	}
	next := int64(1001)
	for commit, err := range table.History(t.Context()) {
		if err != nil || commit.Version != next {
			t.Fatalf("history gives v%d, %v; want v%d", commit.Version, err, next)
		}
		next--
	}
	if next != -1 {
		t.Errorf("history ends before v%d", next)
	}
}

// Rows keep the text options of their own table, whatever has its name by the time they are written.
func TestRowsFollowTheirTableThroughARename(t *testing.T) {
	ctx, table := t.Context(), writetest.Keyed(t, 1)
	table.Alter("set delimiter=;")
	file := must(fs.Glob(table.Tree.FS(ctx), "t/latest/*"))[0]
	all := []*read.Rows{must(table.Tree.Rows(ctx, "t")), must(table.Tree.Rows(ctx, file))}
	must(write.Rename{To: "u"}.Run(ctx, table.Tree, "t", write.Options{}))
	for _, rows := range all {
		var text strings.Builder
		if err := rows.WriteText(ctx, &text, read.TextExportOptions{Format: "csv"}); err != nil || text.String() != "id;v\n0;0\n" {
			t.Errorf("the text is %q, %v", text.String(), err)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	ctx, table := b.Context(), writetest.Keyed(b, 200_000)
	table.Do(write.Delete{Inputs: writetest.CSV(0, 200_000, 100, 0)})
	tree, rows := table.Tree.FS(ctx), must(table.Tree.Rows(ctx, "t"))
	file := must(fs.Glob(tree, "t/latest/*"))[0]
	for name, run := range map[string]func() error{
		"stat":  func() error { _, err := fs.Stat(tree, file); return err },
		"serve": func() error { _, err := fs.ReadFile(tree, file); return err },
		"merge": func() error { return rows.WriteParquet(ctx, io.Discard) },
		"scan":  func() error { return rows.Scan(ctx, func(*batch.Batch) error { return nil }) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(0, run())
			}
		})
	}
}
