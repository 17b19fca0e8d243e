package versions

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// openFixture opens a copy of a lake that every release must read as the one that wrote it did. Never make one again.
func openFixture(t *testing.T, name string) *Lake {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join("../internal/lake/migrate/testdata", name))); err != nil {
		t.Fatal(err)
	}
	return must(Open(dir))
}

func TestFormat1StillOpens(t *testing.T) {
	lake := openFixture(t, "format1")
	ann := `{"id":1,"dt":"a/b","tags":["x"],"at":"2026-03-01T11:00:00Z"}`
	bob := `{"id":2,"dt":null,"tags":[],"at":null}`
	cyd := `{"id":null,"dt":"c","tags":null,"at":null}`
	dee := `{"id":4,"dt":"a/b","tags":null,"at":null}`
	for version, want := range [][]string{{ann, bob}, {ann, bob, cyd}, {bob, cyd, dee}} {
		if got := readRows(t, lake, fmt.Sprint("people/v", version)); !slices.Equal(got, want) {
			t.Errorf("v%d has %s", version, got)
		}
	}
	var changes []string
	for _, line := range readFolder(t, lake, "people/changes/..2") {
		row, _, _ := strings.Cut(line, `,"_commit_timestamp"`)
		changes = append(changes, row)
	}
	change := func(row, kind string, version int) string {
		return fmt.Sprintf(`%s,"_change_type":%q,"_commit_version":%d`, strings.TrimSuffix(row, "}"), kind, version)
	}
	want := []string{change(ann, "insert", 0), change(bob, "insert", 0), change(cyd, "insert", 1), change(ann, "delete", 2), change(dee, "insert", 2)}
	if !slices.Equal(sorted(changes), sorted(want)) {
		t.Errorf("the changes are %s", changes)
	}
	if got := readFolder(t, lake, "people/incremental/0..2"); len(got) != 2 {
		t.Errorf("the rows written after v0 are %s", got)
	}
	if err := lake.Export(t.Context(), "people", filepath.Join(t.TempDir(), "out"), ExportOptions{}); err != nil {
		t.Error(err)
	}
	table := must(lake.Table(t.Context(), "people"))
	if result := must(table.Append(t.Context(), jsonInputs(cyd), WriteOptions{TxnID: "second"})); !result.Repeated || result.Version != 1 {
		t.Errorf("a repeated transaction gives %+v", result)
	}
	if result := must(table.Append(t.Context(), jsonInputs(cyd), WriteOptions{})); result.Version != 3 || result.Rows != 4 {
		t.Errorf("a new commit gives %+v", result)
	}
}

// Each table has the keys ("k", 0) to ("k", 1499) with ts 5, less the odd ones and then 0. Key 2 has been updated.
func TestFormat2StillOpens(t *testing.T) {
	lake := openFixture(t, "format2")
	row := func(id, ts int) string {
		return fmt.Sprintf(`{"name":"k","id":%d,"ts":%d,"tags":["x",null],"score":"NaN"}`, id, ts)
	}
	want := []string{row(2, 6)}
	for id := 4; id < 1500; id += 2 {
		want = append(want, row(id, 5))
	}
	for _, name := range []string{"read", "write"} {
		if got := readFolder(t, lake, name+"/v3"); !slices.Equal(sorted(got), sorted(want)) {
			t.Errorf("%s has %d rows that differ", name, len(got))
		}
		if got := readFolder(t, lake, name+"/changes/0..3"); len(got) != 750+1+2 {
			t.Errorf("%s has %d changes", name, len(got))
		}
		// That nothing happens takes the stored keys, tombstones and digests to mean what they did.
		table := must(lake.Table(t.Context(), name))
		rows := strings.Join(append(want, row(0, 4), row(1499, 4)), "\n")
		if result := must(table.Upsert(t.Context(), jsonInputs(rows), UpsertOptions{})); !result.Unchanged || result.Stale != 2 {
			t.Errorf("upserting the rows of %s gives %+v", name, result)
		}
		if result := must(table.Upsert(t.Context(), jsonInputs(row(1, 5), row(1498, 7)), UpsertOptions{})); result.Inserted != 1 || result.Updated != 1 {
			t.Errorf("upserting newer rows into %s gives %+v", name, result)
		}
	}
}

// The table had "id string, ts int32, p int32, gone string, s struct<a int8>". v1 deleted the key "3.0" at ts 9 and updated "1.0".
// v2 converted id to int64, and dropped gone and s.a for new fields. v3 widened ts and p to decimals, and v4 appended a row.
func TestFormat3StillOpens(t *testing.T) {
	lake := openFixture(t, "format3")
	rows := []string{
		`{"key":1,"ts":6.0,"p":7.0,"s":{"b":null},"gone":null}`, `{"key":2,"ts":5.0,"p":7.0,"s":null,"gone":null}`,
		`{"key":4,"ts":5.5,"p":7.0,"s":{"b":true},"gone":"new"}`,
	}
	expectRows(t, lake, "t/v4", rows...)
	expectRows(t, lake, "t/v1", `{"id":"1.0","ts":6,"p":7,"gone":"x","s":{"a":1}}`, `{"id":"2","ts":5,"p":7,"gone":"y","s":null}`)
	changes := sorted(readFolder(t, lake, "t/changes/0..4"))
	for i, start := range []string{`{"key":1,"ts":5.0,`, `{"key":1,"ts":6.0,`, `{"key":3,"ts":5.0,"p":7.0,"s":null,"gone":null,"_change_type":"delete"`, `{"key":4,`} {
		if len(changes) != 4 || !strings.HasPrefix(changes[i], start) {
			t.Fatalf("the changes are %s", changes)
		}
	}
	table := must(lake.Table(t.Context(), "t"))
	if result := must(table.Upsert(t.Context(), jsonInputs(append(rows, `{"key":3,"ts":8.9}`)...), UpsertOptions{})); !result.Unchanged || result.Stale != 1 {
		t.Errorf("upserting its rows gives %+v", result)
	}
}

// v1 to v8 each appended the row of that id, and v8 auto-compacted them and was tagged. v9 moved 2 and added 9, and a vacuum followed.
// v10 deleted 3, v11 sorted by v, v12 updated 4, v13 restored v11, and v14 purged 9. One table is dropped, and another freed.
func TestFormat4StillOpens(t *testing.T) {
	lake := openFixture(t, "format4")
	if result := expectSound(t, lake); result.Tables != 2 || result.Versions != 8 {
		t.Errorf("check gives %+v", result)
	}
	row := func(id int) string { return fmt.Sprintf(`{"id":%d,"ts":1,"p":"a","v":"v%d"}`, id, 9-id) }
	rows := []string{row(8), row(7), row(6), row(5), row(4), row(1), `{"id":2,"ts":2,"p":"b","v":"moved"}`}
	if got := readFolder(t, lake, "t/latest"); !slices.Equal(got, rows) {
		t.Errorf("the table has %s", got)
	}
	expectRows(t, lake, "t/tags/folded", row(1), row(2), row(3), row(4), row(5), row(6), row(7), row(8))
	var written []string
	for _, line := range readFolder(t, lake, "t/incremental/..14") {
		_, commit, _ := strings.Cut(line, `"_commit_version":`)
		written = append(written, strings.Split(commit, ",")[0])
	}
	if !slices.Equal(written, []string{"8", "7", "6", "5", "13", "1", "9"}) || len(readFolder(t, lake, "t/changes/8..14")) != 7 {
		t.Errorf("the rows were written by %s", written)
	}
	if _, err := lake.Rows(t.Context(), "t/v7"); !errors.Is(err, ErrNotFound) {
		t.Errorf("a version that was vacuumed gives %v", err)
	}
	late := slices.Concat(rows, []string{`{"id":3,"ts":0}`})
	if result := must(must(lake.Table(t.Context(), "t")).Upsert(t.Context(), jsonInputs(late...), UpsertOptions{})); !result.Unchanged || result.Stale != 1 {
		t.Errorf("upserting its rows gives %+v", result)
	}
	must(lake.Undrop(t.Context(), "dropped", UndropOptions{}))
	expectRows(t, lake, "dropped/latest", `{"id":7}`)
	if _, err := lake.Undrop(t.Context(), "gone", UndropOptions{}); !errors.Is(err, ErrNotFound) {
		t.Errorf("a table that was freed gives %v", err)
	}
}

// A Delta table had the ids 1 and 2 at v1, its oldest version, and v2 deleted 1. It was attached, and imported with its history. The source is gone.
func TestFormat5StillOpens(t *testing.T) {
	lake := openFixture(t, "format5")
	expectRows(t, lake, "imported/v1", `{"id":1}`, `{"id":2}`)
	if _, err := lake.Rows(t.Context(), "imported/v0"); !errors.Is(err, ErrNotFound) || len(readFolder(t, lake, "imported/changes/2")) != 1 {
		t.Errorf("a version before the first gives %v", err)
	}
	table := must(lake.Table(t.Context(), "imported"))
	must(table.Restore(t.Context(), "v1", WriteOptions{}))
	must(table.Vacuum(t.Context(), VacuumOptions{Retain: new(time.Duration(0))}))
	var operations []string
	for c, err := range table.History(t.Context()) {
		operations = append(operations, fmt.Sprint(must(c, err).Version, c.Operation))
	}
	if !slices.Equal(operations, []string{"3restore", "2delete", "1append"}) {
		t.Errorf("the history is %s", operations)
	}
	if source := must(lake.Tables(t.Context()))[0].Source; source == nil || source.Format != "delta" || !strings.Contains(source.Problem, "is missing") {
		t.Errorf("the source is %+v", source)
	}
	if _, err := must(lake.Table(t.Context(), "attached")).Append(t.Context(), jsonInputs(`{"id":1}`), WriteOptions{}); !errors.Is(err, ErrAttached) {
		t.Errorf("a write gives %v", err)
	}
	must(lake.Drop(t.Context(), "attached", DropOptions{}))
	expectSound(t, lake)
}

// The table was created from JSON with the key id, the precombine column seq and "doc json". n and later were null, and v1 gave n a value.
func TestFormat7StillOpens(t *testing.T) {
	lake := openFixture(t, "format7")
	first := `{"id":1,"seq":"10","n":null,"later":null,"doc":{"a":1}}`
	expectRows(t, lake, "t/v0", first)
	table := must(lake.Table(t.Context(), "t"))
	must(table.Upsert(t.Context(), jsonInputs(`{"id":1,"seq":"9","n":1}`+"\n"+`{"id":2,"seq":"10","later":true}`), UpsertOptions{}))
	expectRows(t, lake, "t/latest", first, `{"id":2,"seq":"10","n":9,"later":true,"doc":null}`)
	expectSound(t, lake)
}

func TestANewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "lake.json"), []byte(`{"format": 9, "meta": {}}`), 0o666); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenOrNew(dir); err == nil || !strings.Contains(err.Error(), "has format 9") {
		t.Errorf("got %v", err)
	}
}
