package write_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
	"lakefs-mount/versions"
)

// numbered returns a schema with the field ids that a new table gives it.
func numbered(columns string) schema.Schema {
	return schema.Schema{Fields: evolve.Numbered(must(schema.Parse(columns)).Fields, new(int32))}
}

func engineFile(table *writetest.Table, s schema.Schema, rows ...string) []write.IngestFile {
	return []write.IngestFile{{Name: writetest.EngineFile(table.Lake, writetest.Encode(s, rows))}}
}

func storedFiles(t *testing.T, table *writetest.Table) []manifest.File {
	entry := entryOf(t, table.Table)
	return manifest.Files(must(meta.Query(t.Context(), table.Lake, func(tx *meta.Tx) ([]manifest.Entry, error) { return tx.Manifest(entry, entry.Head) })))
}

func allFiles(t *testing.T, table *writetest.Table) map[int64]*roaring.Bitmap {
	removed := map[int64]*roaring.Bitmap{}
	for _, f := range storedFiles(t, table) {
		removed[f.Seq] = nil
	}
	return removed
}

func expectRefusal(t *testing.T, table *writetest.Table, op writetest.Operation, message string) error {
	t.Helper()
	head := entryOf(t, table.Table).Head
	_, err := op.Run(t.Context(), table.Table, write.Options{})
	if err == nil || !strings.Contains(err.Error(), message) || entryOf(t, table.Table).Head != head {
		t.Errorf("got %v; want a refusal with %q", err, message)
	}
	return err
}

// wholeGroupRows is enough rows for a row group to stay whole.
const wholeGroupRows = 16 << 10

func TestIngestConvertsFromAnEnginesTypes(t *testing.T) {
	const ours = "a int8, b uint64, c float16, d json, e duration[ms], f timestamp[ns, Asia/Kolkata], g list<struct<x: uint32>>, h string"
	shown := numbered("a int, b decimal(20,0), c float32, d string, e int64, f timestamp[us, UTC], g list<struct<y: int64>>, renamed string not null")
	const row = `{"a":-5,"b":18446744073709551615,"c":0.5,"d":"[1, 2]","e":1500,"f":"2020-01-02T03:04:05.000006Z","g":[{"y":4294967295},null],"renamed":"x"}`
	for _, before := range []int{1, wholeGroupRows} {
		table, plain := newTable(t, ours), slices.Repeat([]string{`{"renamed":""}`}, before)
		table.Do(writetest.Ingest{Files: engineFile(table, shown, append(plain, row)...)})
		native := newTable(t, ours)
		native.Do(write.Append{Inputs: jsonRows(
			`{"a":-5,"b":18446744073709551615,"c":0.5,"d":[1,2],"e":"1500ms","f":"2020-01-02T03:04:05.000006Z","g":[{"x":4294967295},null],"h":"x"}`)})
		if got, want := writetest.Rows(t, table.Tree, "t/latest")[before:], writetest.Rows(t, native.Tree, "t/latest"); !slices.Equal(got, want) {
			t.Errorf("got %s; want %s", got, want)
		}
		for column, misfit := range map[string]string{"a": "128", "b": "-1", "c": "0.1", "d": `"[1,"`} {
			op := writetest.Ingest{Files: engineFile(table, shown, append(plain, fmt.Sprintf(`{%q:%s,"renamed":""}`, column, misfit))...)}
			_ = expectRefusal(t, table, op, fmt.Sprintf("row %d, column %q", before+1, column))
		}
		expectSound(t, table)
	}
}

func TestIngestKeepsAnEnginesChunks(t *testing.T) {
	s := numbered("id int64, v int64")
	table := writetest.New(t, write.Create{Schema: s, Key: []string{"id"}})
	table.Lake.Sizes.GroupRows = 1000 // rows that were encoded again would be in other row groups
	data := writetest.Encode(s, writetest.Lines(0, wholeGroupRows, 7), writetest.Lines(wholeGroupRows, 2*wholeGroupRows, 8))
	table.Do(writetest.Ingest{Files: []write.IngestFile{{Name: writetest.EngineFile(table.Lake, data)}}})
	const trailerBytes = 8
	chunks := data[:len(data)-trailerBytes-int(binary.LittleEndian.Uint32(data[len(data)-trailerBytes:]))]
	if stored := must(table.Lake.Store.ReadFile(t.Context(), storedFiles(t, table)[0].Object, 1<<30)); !bytes.HasPrefix(stored, chunks) {
		t.Errorf("a file of %d bytes is stored as another of %d", len(data), len(stored))
	}
	expectSound(t, table)
}

func TestIngestHoldsTheTablesRules(t *testing.T) {
	table := writetest.New(t, write.Create{
		Inputs: jsonRows(`{"id":1,"p":1,"v":5}`), Schema: numbered("id int64, p int, v int not null"),
		Key: []string{"id"}, Precombine: []string{"v"}, PartitionBy: []string{"p"},
	})
	s, noIDs := numbered("id int64, p int, v int"), must(schema.Parse("v int, P int, id int64"))
	insert := func(s schema.Schema, rows ...string) writetest.Ingest {
		return writetest.Ingest{Files: engineFile(table, s, rows...)}
	}
	withLastID := func(id int32) schema.Schema {
		s := numbered("id int64, p int, v int")
		s.Fields[2].ID = id
		return s
	}
	matching := func(ids ...int32) writetest.Ingest {
		return writetest.Ingest{Matches: []write.IngestMatch{{Name: engineFile(table, s, `{"id":1,"p":1,"v":5}`)[0].Name, Columns: ids}}}
	}
	for message, op := range map[string]writetest.Ingest{
		`two rows would have the key id="1"`: insert(s, `{"id":1,"v":6}`),
		`two rows would have the key id="2"`: insert(s, `{"id":2,"v":6}`, `{"id":2,"v":7}`),
		"part of the key":                    insert(s, `{"v":6}`),
		`"not null"`:                         insert(s, `{"id":2}`),
		`lacks the column "p"`:               insert(must(schema.Parse("id int64, v int")), `{"id":2,"v":6}`),
		"has never had":                      insert(numbered("id int64, p int, v int, w int"), `{"id":2,"v":6,"w":1}`),
		"the field id of another":            insert(withLastID(2), `{"id":2,"v":6}`),
		"lacks a field id":                   insert(withLastID(0), `{"id":2,"v":6}`),
		"not a valid Parquet file":           {Files: []write.IngestFile{{Name: writetest.EngineFile(table.Lake, []byte("id,p,v\n2,2,2\n3,3,3\n"))}}},
		"not a regular file":                 {Files: []write.IngestFile{{Name: table.ID}}},
		"include its partition columns":      matching(3),
		"top-level columns":                  matching(9),
	} {
		_ = expectRefusal(t, table, op, message)
	}

	table.Do(insert(noIDs, `{"id":2,"P":2,"v":2}`))
	table.Do(matching(1))
	if err := expectRefusal(t, table, writetest.Ingest{Removed: map[int64]*roaring.Bitmap{1: nil}}, "another write"); !errors.Is(err, lake.ErrNotNewest) {
		t.Errorf("the removal of a file that is gone gives %v", err)
	}
	if late := table.Do(write.Upsert{Inputs: jsonRows(`{"id":1,"p":1,"v":4}`)}); late.Stale != 1 {
		t.Errorf("an engine's delete has left no tombstone: %+v", late)
	}
	overwrite := insert(s, `{"id":2,"p":3,"v":1}`)
	overwrite.Replaces = manifest.WrittenPartitions
	if result := table.Do(overwrite); result.Updated != 1 {
		t.Errorf("an overwrite that moves a key gives %+v", result)
	}
	table.Expect("t/latest", `{"id":2,"p":3,"v":1}`)
	expectSound(t, table)
}

func TestIngestChangesSchemaAndRowsInOneVersion(t *testing.T) {
	table := writetest.New(t, write.Create{Inputs: jsonRows(`{"id":1,"old":1,"none":null}`), Schema: must(schema.Parse("id int")), Key: []string{"id"}})
	theirs := numbered("id int64, dropped int64, none string, gap int, fresh bool")
	op := writetest.Ingest{Files: engineFile(table, theirs, `{"id":5000000000,"dropped":2,"none":"x","fresh":true}`)}
	op.FileSchema.Fields = []schema.Field{theirs.Fields[0], theirs.Fields[2], theirs.Fields[4]}
	op.Alter = func(e *evolve.Editor, _ *meta.Definition, hasRows bool) error {
		return errors.Join(e.Retype(evolve.Path{"id"}, theirs.Fields[0], true), e.Drop(evolve.Path{"old"}), e.Add(evolve.Path{"fresh"}, theirs.Fields[4], hasRows))
	}
	if result := table.Do(op); result.Version != 1 || result.Inserted != 1 || len(result.Altered) != 4 {
		t.Errorf("got %+v", result)
	}
	table.Expect("t/latest", `{"id":1,"none":null,"fresh":null}`, `{"id":5000000000,"none":"x","fresh":true}`)

	require := func(name string) func(*evolve.Editor, *meta.Definition, bool) error {
		return func(e *evolve.Editor, _ *meta.Definition, _ bool) error {
			return e.Retype(evolve.Path{name}, schema.Field{Required: true}, false)
		}
	}
	_ = expectRefusal(t, table, writetest.Ingest{Alter: require("fresh")}, "cannot be altered")
	_ = expectRefusal(t, table, writetest.Ingest{Alter: require("id"), Removed: allFiles(t, table)}, "commit it by itself")
	table.Do(writetest.Ingest{Alter: require("id")})
	if empty := table.Do(writetest.Ingest{AlwaysCommits: true}); empty.Version != 3 || !table.Do(writetest.Ingest{}).Unchanged {
		t.Errorf("an empty commit gives %+v", empty)
	}
	_ = expectRefusal(t, table, writetest.Ingest{Files: engineFile(table, numbered("id int64"), `{"id":1}`)}, "two rows would have the key")
	expectSound(t, table)
}

func TestIngestMayRequireAColumnWhoseNullsItRemoves(t *testing.T) {
	table := writetest.New(t, write.Create{Inputs: jsonRows(`{"v":1}`, `{"v":null}`)})
	op := writetest.Ingest{Files: engineFile(table, numbered("v int64"), `{"v":2}`), Replaces: manifest.AllRows}
	op.Alter = func(e *evolve.Editor, _ *meta.Definition, _ bool) error {
		return e.Retype(evolve.Path{"v"}, schema.Field{Required: true}, false)
	}
	_ = expectRefusal(t, table, op, "commit it by itself")
	op.Removed = allFiles(t, table)
	if got := changesOf(t, table, table.Do(op).Version); !slices.Equal(got, []string{`delete {"v":1}`, `delete {"v":null}`, `insert {"v":2}`}) {
		t.Errorf("the changes are %s", got)
	}
	expectSound(t, table)
}

func TestIngestHoldsNoLockWhileItReads(t *testing.T) {
	table := writetest.Keyed(t, 1)
	other, s := writetest.Open(t, table.Lake.Dir), numbered("id int64, v int64")
	var checked []int64
	op := writetest.Ingest{Files: engineFile(table, s, `{"id":7,"v":7}`), Check: func(_ context.Context, s write.State) error {
		checked = append(checked, s.Entry.Head)
		return nil
	}}
	overtaken := writetest.Ingest{Files: engineFile(table, s, `{"id":8,"v":8}`)}
	writetest.Overtake(table.Lake, func() { other.Do(write.Upsert{Inputs: csvRows(0, 1, 1, 1)}) })
	if table.Do(op); !slices.Equal(checked, []int64{0, 1}) {
		t.Errorf("the versions %d were checked", checked)
	}
	writetest.Overtake(table.Lake, func() { other.Alter("drop v") })
	if _, err := overtaken.Run(t.Context(), table.Table, write.Options{}); !errors.Is(err, lake.ErrNotNewest) {
		t.Errorf("after a change of schema, got %v", err)
	}
	table.Expect("t/latest", `{"id":0}`, `{"id":7}`)
}

func TestIngestCreatesAndCompactsInAJointCommit(t *testing.T) {
	a, s := writetest.Keyed(t, 1), numbered("id int64, v int64")
	a.Do(write.Append{Inputs: csvRows(1, 2, 1, 0)})
	other := writetest.Open(t, a.Lake.Dir)
	create := write.Ingest{Create: &write.Create{Schema: s, Key: []string{"id"}}, Files: engineFile(a, s, `{"id":7}`)}
	compact := write.Ingest{Compacts: true, Removed: allFiles(t, a)}
	writetest.Overtake(a.Lake, func() { other.Do(write.Delete{Inputs: jsonRows(`{"id":0}`)}) })
	j := write.NewJoint(a.Lake, lake.OpCompact, write.Options{})
	must(j.Run(t.Context(), func(ctx context.Context) (write.JointResult, error) {
		if result := must(compact.RunIn(ctx, j.NewTxn(a.Table))); result.FilesOut != 1 {
			t.Errorf("got %+v", result)
		}
		must(create.RunIn(ctx, j.NewCreateTxn(a.Lake.NewTable("u"), 0, nil)))
		return j.Commit(ctx, nil, nil)
	}))
	a.Expect("t/latest", `{"id":1,"v":0}`)
	a.Expect("u/latest", `{"id":7,"v":null}`)
	expectSound(t, a)
}

func TestIngestOnServers(t *testing.T) {
	dir, s := filepath.Join(t.TempDir(), "lake"), numbered("id int64, v int64")
	must(versions.Init(t.Context(), dir, versions.InitOptions{Meta: testutil.Postgres(t), Data: testutil.S3(t)}))
	must(write.Create{Schema: s, Key: []string{"id"}}.Run(t.Context(), must(lake.Open(dir)), "t", write.Options{}))
	table := writetest.Open(t, dir)
	put := func(first, end, v int) string {
		name := fmt.Sprint(lake.LocationOf(table.ID), "/", first, "-", v, ".parquet")
		w := must(table.Lake.Store.Create(t.Context(), name, storage.WriteOptions{Mode: storage.Exclusive}))
		must(w.Write(writetest.Encode(s, writetest.Lines(first, end, v))))
		must(0, w.Commit())
		return name
	}
	const rows = wholeGroupRows + 5
	table.Do(writetest.Ingest{Files: []write.IngestFile{{Name: put(0, 5, 1)}, {Name: put(5, rows, 1)}}})
	again := put(0, 3, 2)
	if result := table.Do(writetest.Ingest{Files: []write.IngestFile{{Name: again}}, Matches: []write.IngestMatch{{Name: again, Columns: []int32{1}}}}); result.Updated != 3 {
		t.Errorf("got %+v", result)
	}
	table.Expect("t/latest", append(writetest.Lines(0, 3, 2), writetest.Lines(3, rows, 1)...)...)
	if err := expectRefusal(t, table, writetest.Ingest{Files: []write.IngestFile{{Name: again + "x"}}}, "0-2.parquetx"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
	expectSound(t, table)
}
