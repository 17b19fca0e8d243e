package mirror_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/external/iceberg/mirror"
	"lakefs-mount/internal/external/iceberg/spec"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/maintain"
	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

// load loads a table as a fresh process would.
func load(t *testing.T, table *writetest.Table) *engine {
	return newEngine(t, table.Lake, must(mirror.New(table.Tree).Load(t.Context(), table.Table)))
}

// checkAll loads a table, and expects just some versions, each with its rows.
func checkAll(t *testing.T, table *writetest.Table, want string) *engine {
	t.Helper()
	e := load(t, table)
	var versions manifest.SpanSet
	for i, s := range e.Snapshots {
		versions.Add(manifest.SpanOf(s.SequenceNumber - 1))
		e.checkSnapshot(table.Tree, table.Name, &e.Snapshots[i])
	}
	if versions.String() != want {
		t.Fatalf("the snapshots are of %s; want %s", versions, want)
	}
	return e
}

// generated returns the paths of a local lake's generated files that have a suffix.
func generated(table *writetest.Table, suffix string) []string {
	return must(filepath.Glob(table.Lake.Store.Locate(lake.IcebergFolder + "/*/*/*" + suffix)))
}

func TestEveryTypeIsShownAndCanPartition(t *testing.T) {
	const id = "f0000000-0000-0000-0000-000000000001"
	for _, c := range []struct{ columns, row, want string }{
		{
			"a bool, b int8, c uint8, d uint32, e uint64, f decimal(30,2), g string, h uuid, i float16, j json, k list<uint16>",
			`{"a":true,"b":-128,"c":255,"d":4294967295,"e":18446744073709551615,"f":-1.5,"g":"","h":"` + id + `","i":0.5,"j":{"x":1},"k":[65535]}`,
			"boolean int int long decimal(20, 0) decimal(30, 2) string uuid float string list int",
		},
		{
			"a binary, b binary(2), c date, d time(ms), e time(ns), f timestamp(ms), g timestamp(ns, Asia/Tokyo), h duration(s), i map<uint32, duration(ns)>",
			`{"a":"xy","b":"xy","c":"1969-12-31","d":"23:59:59.999","e":"00:00:00.000001","f":"1969-12-31T23:59:59.999",` +
				`"g":"2024-01-01T00:00:00.000001Z","h":"-90s","i":{"7":"1ns"}}`,
			"binary fixed[2] date time time timestamp timestamptz long map long long",
		},
	} {
		table := writetest.New(t, write.Create{
			Schema: must(schema.Parse(c.columns)), Inputs: writetest.JSON(c.row + "\n{}"), PartitionBy: strings.Split("abcdefgh", ""),
		})
		e := checkAll(t, table, "v0")
		var types []string
		for f := range e.CurrentSchema().All() {
			types = append(types, f.Type.String())
		}
		if got, fields := strings.Join(types, " "), e.Spec(e.DefaultSpecID).Fields; got != c.want || len(fields) != 8-strings.Count(got, "uuid") {
			t.Errorf("%s is shown as %s, partitioned by %v", c.columns, got, fields)
		}
		files, _, _ := e.plan(e.CurrentSnapshot())
		for _, field := range e.CurrentSchema().Fields[:8] {
			isBounded := slices.ContainsFunc(files, func(f *plannedFile) bool { return f.File.LowerBounds[field.ID] != nil })
			if isBounded == (field.Type.Kind == spec.Fixed) {
				t.Errorf("a column of %s has bounds: %t", field.Type, isBounded)
			}
		}
	}
}

func TestMetadataNamesVersionsTagsAndTheKey(t *testing.T) {
	table := writetest.New(t, write.Create{Schema: must(schema.Parse("id int64 not null")), Inputs: writetest.CSV(0, 2, 1, 0), Key: []string{"id"}})
	table.Do(write.Upsert{Inputs: writetest.CSV(1, 3, 1, 1)})
	table.Do(maintain.Compact{})
	table.Do(write.Tag{Name: "first", Version: "0"})
	table.Do(write.Tag{Name: "main", Version: "1"})
	e := checkAll(t, table, "v0-v2")
	var operations []string
	for _, s := range e.Snapshots {
		operations = append(operations, s.Operation()+" "+s.Summary[mirror.OperationKey]+" "+s.Summary[mirror.VersionKey])
	}
	if got := fmt.Sprint(operations, e.CurrentSchema().IdentifierFieldIDs); got != "[append create 0 overwrite upsert 1 replace compact 2] [1]" {
		t.Errorf("got %s", got)
	}
	if e.Refs["first"] != e.Refs["v0"] || e.Refs["main"] != (spec.Ref{SnapshotID: e.snapshot(2).ID, Type: spec.Branch}) ||
		strings.ReplaceAll(e.TableUUID, "-", "") != table.ID || e.Properties["gc.enabled"] != "false" {
		t.Errorf("got %+v", e.Metadata)
	}

	vacuum(t, table.Table, 0) // every version is leased, so that only the horizon moves
	table.Do(write.Untag{Name: "main"})
	if e = checkAll(t, table, "v0, v2"); len(e.SnapshotLog) != 1 {
		t.Errorf("time travel would find v0 for the time of v1, in %v", e.SnapshotLog)
	}
}

func TestAValueThatDoesNotFitIsRefusedUntilItIsChanged(t *testing.T) {
	row := func(id int, fraction string) string {
		return fmt.Sprintf(`{"id":%d,"at":"2024-01-01T00:00:00.%s"}`+"\n", id, fraction)
	}
	table := writetest.New(t, write.Create{Schema: must(schema.Parse("id int64, at timestamp(ns)")), Key: []string{"id"}, Inputs: writetest.JSON(row(0, "1"))})
	table.Do(write.Append{Inputs: writetest.JSON(row(1, "000000001") + row(2, "2") + row(3, "3"))})
	table.Do(write.Append{Inputs: writetest.JSON(row(4, "4"))})
	m := mirror.New(table.Tree)
	for range 2 {
		_, err := m.Load(t.Context(), table.Table)
		if text := fmt.Sprint(err); !errors.As(err, new(*mirror.MisfitError)) || !strings.Contains(text, `column "at" of t`) ||
			!strings.Contains(text, "00.000000001") || !strings.Contains(text, "alter --type") {
			t.Fatalf("got %v", err)
		}
	}
	table.Do(write.Upsert{Inputs: writetest.JSON(row(1, "5"))})
	checkPositions(checkAll(t, table, "v0, v3"), must(m.Load(t.Context(), table.Table)))
	table.Do(write.Delete{Inputs: writetest.JSON(`{"id":2}`)})
	checkPositions(checkAll(t, table, "v0, v3-v4"), must(m.Load(t.Context(), table.Table)))
	table.Do(restore.Restore{Version: "2"})
	table.Alter("drop at")
	checkAll(t, table, "v0, v3-v4, v6")
}

func TestOldSnapshotsHaveTheNewestTypes(t *testing.T) {
	for _, c := range []struct{ column, value, alterations, want string }{ // v0 is left out if want is empty
		{"int64", `5000000000`, "int32", ""},
		{"list<decimal(5,2)>", `[1.5]`, "list<decimal(9,4)>", `[1.5000]`},
		{"duration(s)", `"2s"`, "duration(ms)", `2000`},
		{"duration(s)", `"2s"`, "string", `"2s"`},
		{"string", `"2s"`, "duration(ms)", `2000`},
		{"string", `"7"`, "uint8", `7`},
		{"string", `"007"`, "int64", ""},
		{"string", `"n/a"`, "date", ""},
		{"string", `"2026-03-01T09:00:00+09:00"`, "timestamp(ms, Asia/Tokyo)", `"2026-03-01T00:00:00Z"`},
		{"string", `"f0000000-0000-0000-0000-000000000001"`, "uuid", `"f0000000-0000-0000-0000-000000000001"`},
		{"timestamp(ms, Asia/Tokyo)", `"2026-03-01T00:00:00Z"`, "string", `"2026-03-01T00:00:00Z"`},
		{"timestamp", `"2026-03-01T00:00:00"`, "date", `"2026-03-01"`},
		{"timestamp", `"2026-03-01T10:00:00"`, "date", ""},
		{"bool", `true`, "int8", `1`},
		{"list<float64>", `[1.5]`, "list<int64>", ""},
		{"date", `"2026-03-01"`, "string;int64", ""},
		{"int64", `1`, "not null", `1`},
		{"int64", `null`, "not null", ""},
		{"list<int64>", `[null]`, "list<int64 not null>", ""},
	} {
		create := write.Create{Schema: must(schema.Parse("id int64, c " + c.column)), Inputs: writetest.JSON(`{"id":1,"c":` + c.value + "}")}
		if !strings.HasPrefix(c.column, "list") {
			create.PartitionBy = []string{"c"}
		}
		table := writetest.New(t, create)
		table.Do(writetest.DeleteWhere(func(string) bool { return true }))
		checkAll(t, table, "v0-v1")
		for to := range strings.SplitSeq(c.alterations, ";") {
			table.Alter("type c=" + to)
		}
		e, got := load(t, table), ""
		if s := e.snapshot(0); s != nil {
			rows, _ := e.scan(s)
			got = strings.TrimSuffix(strings.TrimPrefix(rows[0], `{"id":1,"c":`), "}")
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAVersionIsLeftOutOnlyWhileItDoesNotFit(t *testing.T) {
	table := writetest.New(t, write.Create{Schema: must(schema.Parse("id int64")), Key: []string{"id"}, Inputs: writetest.JSON(`{"id":1}`)})
	table.Alter("add c int64")
	table.Do(write.Upsert{Inputs: writetest.JSON(`{"id":1,"c":2}`)})
	table.Alter("type c=not null")
	checkAll(t, table, "v0, v2-v3")
	table.Alter("type c=null")
	checkAll(t, table, "v0-v4")
}

func TestAWidenedValueBecomesTheSameTextAsItsPartition(t *testing.T) {
	table := writetest.New(t, write.Create{Schema: must(schema.Parse("c decimal(5,1)")), PartitionBy: []string{"c"}, Inputs: writetest.JSON(`{"c":1.5}`)})
	table.Alter("type c=decimal(9,3)")
	table.Alter("type c=string")
	checkAll(t, table, "v0-v2")
}

func TestAnAppendThatCompactsAddsOnlyItsRows(t *testing.T) {
	table := writetest.Keyed(t, 1)
	table.Lake.AutoCompaction.Files = 3
	table.Do(write.Append{Inputs: writetest.CSV(1, 2, 1, 0)})
	if result := table.Do(write.Append{Inputs: writetest.CSV(2, 4, 1, 0)}); result.FilesIn != 3 {
		t.Fatalf("got %+v", result)
	}
	for copies, versions := range []string{"v0-v2", "v2"} { // the second time, vacuum has deleted the file that the commit wrote
		e := checkAll(t, table, versions)
		if _, added := e.scan(e.CurrentSnapshot()); e.CurrentSnapshot().Operation() != spec.Append || !slices.Equal(added, writetest.Lines(2, 4, 0)) {
			t.Errorf("%v adds %s", e.CurrentSnapshot().Summary, added)
		} else if got := generated(table, ".copy.parquet"); len(got) != copies {
			t.Errorf("the copies are %s", got)
		}
		table.Lake.TimedLeases.Release()
		vacuum(t, table.Table, 0)
	}
	table.Do(write.Append{Inputs: writetest.CSV(4, 5, 1, 0)})
	if s := checkAll(t, table, "v2-v3").CurrentSnapshot().Summary; s["total-records"] != "5" || s["total-delete-files"] != "0" {
		t.Errorf("the next snapshot has %v", s)
	}
}

func TestAFileWhoseRowsComeBackIsRemovedAndAddedAgain(t *testing.T) {
	for _, alteration := range []string{"set retain=9d", "drop v"} { // the second needs new manifests
		table := writetest.Keyed(t, 4)
		table.Do(writetest.DeleteWhere(func(row string) bool { return row == writetest.Lines(0, 1, 0)[0] }))
		table.Alter(alteration)
		table.Do(restore.Restore{Version: "v0"})
		e := checkAll(t, table, "v0-v3")
		if files, _, removed := e.plan(e.CurrentSnapshot()); len(files) != 1 || !files[0].isAdded || !removed[files[0].File.Path] {
			t.Errorf("after %q, the restore has %+v, and removes %v", alteration, files[0], removed)
		}
	}
}

func TestGeneratedFilesMayBeLost(t *testing.T) {
	table := writetest.Keyed(t, 9)
	m := mirror.New(table.Tree)
	for i, lose := range []func(){
		func() { must(0, os.RemoveAll(table.Lake.Store.Locate(lake.DerivedFolder))) },
		func() { must(0, os.RemoveAll(table.Lake.Store.Locate(lake.SnapshotsFolder))) },
		func() { must(0, os.WriteFile(generated(table, ".index.json")[0], []byte("{"), 0o600)) },
		func() {
			for _, name := range generated(table, ".avro") {
				must(0, os.Truncate(name, 10))
			}
			table.Do(write.Append{Inputs: writetest.CSV(9, 10, 1, 0)})
		},
	} {
		table.Do(write.Delete{Inputs: writetest.CSV(i, i+1, 1, 0)})
		must(m.Load(t.Context(), table.Table))
		lose()
		e := newEngine(t, table.Lake, must(m.Load(t.Context(), table.Table)))
		for i := range e.Snapshots {
			e.checkSnapshot(table.Tree, "t", &e.Snapshots[i])
		}
	}
}

func TestAnotherHistoryIsGeneratedAgain(t *testing.T) {
	table := writetest.Keyed(t, 2)
	metadata := filepath.Join(table.Lake.Dir, lake.MetaFile)
	backup := must(os.ReadFile(metadata))
	table.Do(write.Append{Inputs: writetest.CSV(2, 3, 1, 0)})
	checkAll(t, table, "v0-v1")
	table.Tree.Close()
	must(0, os.WriteFile(metadata, backup, 0o600))
	table = writetest.Open(t, table.Lake.Dir)
	table.Do(write.Append{Inputs: writetest.CSV(7, 8, 1, 0)})
	checkAll(t, table, "v0-v1")
}

func TestGeneratedFilesAreAsPrivateAsTheTable(t *testing.T) {
	table := writetest.Keyed(t, 2)
	table.Do(write.Delete{Inputs: writetest.CSV(0, 1, 1, 0)})
	must(0, os.Chmod(table.Lake.Store.Locate(table.ID), 0o700))
	load(t, table)
	for _, name := range generated(table, "") {
		if mode := must(os.Stat(name)).Mode(); mode != 0o600 {
			t.Errorf("%s has the mode %s", name, mode)
		}
	}
}

func TestLoadsBesideWritesAndVacuums(t *testing.T) {
	table := writetest.Keyed(t, 20)
	var readers sync.WaitGroup
	var isDone atomic.Bool
	shared := mirror.New(table.Tree)
	for _, m := range []*mirror.Mirror{shared, shared, mirror.New(table.Tree)} {
		readers.Go(func() {
			for range 6 {
				ctx, done := lake.Reading(t.Context())
				loaded := must(m.Load(ctx, table.Table))
				e := &engine{t, table.Lake.Store, loaded.Metadata}
				if rows, _ := e.scan(e.CurrentSnapshot()); len(rows) != int(loaded.Head.Rows) {
					t.Errorf("v%d has the rows %s", loaded.Head.Version, rows)
				}
				done()
			}
		})
	}
	go func() { readers.Wait(); isDone.Store(true) }()
	for i := 0; !isDone.Load(); i++ {
		if table.Do(write.Upsert{Inputs: writetest.CSV(i, i+30, 10, i)}); i%2 == 1 {
			vacuum(t, table.Table, 0)
		}
	}
}

func TestOnServers(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "lake")
	if _, _, err := lake.Init(t.Context(), dir, lake.InitOptions{Meta: testutil.Postgres(t), Data: testutil.S3(t)}); err != nil {
		t.Fatal(err)
	}
	l := must(lake.Open(dir))
	defer l.Close()
	must(write.Create{Schema: must(schema.Parse("id uint32")), Inputs: writetest.CSV(0, 9, 1, 0), Key: []string{"id"}}.Run(t.Context(), l, "t", write.Options{}))
	table := writetest.Open(t, dir)
	defer table.Tree.Close()
	checkAll(t, table, "v0")
	table.Do(write.Upsert{Inputs: writetest.CSV(5, 12, 1, 1)})
	first := checkAll(t, table, "v0-v1").Snapshots[0]
	table.Lake.TimedLeases.Release()
	vacuum(t, table.Table, 0)
	checkAll(t, table, "v1")
	if name, _ := mirror.NameOf(l.Store, first.ManifestList); must(storage.IsFile(t.Context(), l.Store, name)) || !strings.HasPrefix(first.ManifestList, "s3://") {
		t.Errorf("%s has stayed", first.ManifestList)
	}
}
