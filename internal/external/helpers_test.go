package external

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/external/publish"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture has a native table "t", whose export to dest serves as a Delta source, and an empty lake to attach or import that into.
type fixture struct {
	*testing.T
	exporter, tree *read.Tree
	table          *lake.Table
	dest           string
}

func newFixture(t *testing.T) *fixture {
	l := must(lake.OpenOrNew(t.TempDir()))
	create := write.Create{Schema: must(schema.Parse("id int64, v string, p string")), Key: []string{"id"}, PartitionBy: []string{"p"}}
	must(create.Run(t.Context(), l, "t", write.Options{}))
	tree := read.NewTree(must(lake.OpenOrNew(t.TempDir())), new(Attachments))
	return &fixture{t, read.NewTree(l, nil), tree, must(l.Table(t.Context(), "t")), filepath.Join(t.TempDir(), "delta")}
}

// inputs takes rows as "id v p".
func inputs(rows ...string) []input.Input {
	var text strings.Builder
	for _, row := range rows {
		cells := strings.Fields(row)
		fmt.Fprintf(&text, `{"id": %s, "v": %q, "p": %q}`+"\n", cells[0], cells[1], cells[2])
	}
	return []input.Input{{Path: "rows.jsonl", Reader: strings.NewReader(text.String())}}
}

func (f *fixture) upsert(rows ...string) {
	must(write.Upsert{Inputs: inputs(rows...)}.Run(f.Context(), f.table, write.Options{}))
}

func (f *fixture) export() (publish.Result, error) {
	return publish.Delta(f.Context(), f.exporter, "t", f.dest, read.ExportOptions{})
}

// publish makes one Delta version of an upsert.
func (f *fixture) publish(rows ...string) publish.Result {
	f.upsert(rows...)
	return must(f.export())
}

// wantRows compares the rows at a path, in any order. Each row is its id, v and p, and then the kind of change if it has one.
func (f *fixture) wantRows(path string, want ...string) {
	f.Helper()
	var got []string
	for text, err := range must(f.tree.Rows(f.Context(), path)).JSON(f.Context()) {
		var row map[string]any
		must(0, json.Unmarshal(must(text, err), &row))
		change, _ := row[view.ChangeColumn].(string)
		got = append(got, strings.TrimSpace(fmt.Sprintln(row["id"], row["v"], row["p"], change)))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		f.Errorf("%s has %q, want %q", path, got, want)
	}
}

func (f *fixture) wantError(err error, text string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		f.Errorf("got %v, want an error with %q", err, text)
	}
}

// dataFiles returns the Delta table's data files in a partition.
func (f *fixture) dataFiles(partition string) []string {
	return must(filepath.Glob(filepath.Join(f.dest, "p="+partition, "*.parquet")))
}
