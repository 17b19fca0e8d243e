package versions

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	core "lakefs-mount/internal/lake"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"lakefs-mount/schema"
)

// alterations takes flags like "add email string".
func alterations(flags ...string) (all []Alteration) {
	for _, flag := range flags {
		kind, text, _ := strings.Cut(flag, " ")
		all = append(all, must(ParseAlteration(AlterKind(kind), text)))
	}
	return all
}

func alter(t *testing.T, table *Table, flags ...string) {
	must(table.Alter(t.Context(), alterations(flags...), WriteOptions{}))
}

func expectRows(t *testing.T, lake *Lake, folder string, want ...string) {
	t.Helper()
	if got := sorted(readFolder(t, lake, folder)); !slices.Equal(got, sorted(want)) {
		t.Errorf("%s has %s; want %s", folder, got, want)
	}
}

func TestAddDropRenameAndWidenTouchNoObject(t *testing.T) {
	table := newKeyedTable(t, 100)
	alter(t, table, "type id=int16", "add gone string")
	store := table.Lake().engine().Store
	before := must(store.List(t.Context(), table.ID()))
	table.Lake().engine().Store = watchedStore{store, func(name string) { t.Errorf("the alter reads %s", name) }}
	alter(t, table, "add s struct<a int>", "drop gone", "rename id=key", "type key=decimal(30,1)", "type v=decimal(30,2)", "set merge=on-write")
	if after := must(store.List(t.Context(), table.ID())); !slices.Equal(before, after) {
		t.Errorf("the objects %q became %q", before, after)
	}
}

func TestOnlyAWidenedColumnIsEncodedAgain(t *testing.T) {
	lake := newLake(t)
	table := newTable(t, lake, "n int8, secret string, text string")
	var lines strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&lines, `{"n":%d,"secret":"hunter2","text":%q}`+"\n", i%100, core.RandomID())
	}
	must(table.Append(t.Context(), jsonInputs(lines.String()), WriteOptions{}))
	serve := func() (served []byte, cached int64) {
		served = must(fs.ReadFile(lake.FS(t.Context()), must(fs.Glob(lake.FS(t.Context()), "t/latest/*"))[0]))
		for _, name := range must(filepath.Glob(filepath.Join(lake.Dir(), core.CacheName, "*"))) {
			cached += must(os.Stat(name)).Size()
		}
		return served, cached
	}
	if served, _ := serve(); !bytes.Contains(served, []byte("hunter2")) {
		t.Fatal("the value does not show in the stored file")
	}
	alter(t, table, "drop secret", "add secret string", "rename text=words", "type n=int32")
	if served, cached := serve(); bytes.Contains(served, []byte("hunter2")) || cached > 0 {
		t.Errorf("the dropped column is served, or splicing cached %d bytes", cached)
	}
	alter(t, table, "type n=int64")
	if served, cached := serve(); cached == 0 || cached > int64(len(served))/10 {
		t.Errorf("widening caches %d bytes for a file of %d", cached, len(served))
	}
}

// The table has a deleted row and a marker, and the alter converts its key and its partitions.
func TestAWriteThatANewSchemaOvertakes(t *testing.T) {
	const stored = `{"id":1,"v":"old"}`
	for name, c := range map[string]struct {
		others  []string // an alteration, or a row for a write that merges its schema
		row     string
		columns string // with their ids
		want    []string
		refusal string
	}{
		"add":         {others: []string{"add n int"}, row: `{"id":2}`, columns: "1id 2v 3n", want: []string{`{"id":1,"v":"old","n":null}`, `{"id":2,"v":null,"n":null}`}},
		"reuse":       {others: []string{"drop v", "add v string"}, row: `{"id":2,"v":"x"}`, columns: "1id 3v", want: []string{`{"id":1,"v":null}`, `{"id":2,"v":"x"}`}},
		"convert":     {others: []string{"type id=string"}, row: `{"id":2}`, columns: "1id 2v", want: []string{`{"id":"1","v":"old"}`, `{"id":"2","v":null}`}},
		"narrow":      {others: []string{"type id=int8"}, row: `{"id":300}`, refusal: `row 1, column "id": the value "300" does not fit int8`},
		"not null":    {others: []string{"type v=string not null"}, row: `{"id":2,"v":null}`, refusal: `"not null"`},
		"same column": {others: []string{`{"id":3,"a":"y"}`}, row: `{"id":2,"a":"x"}`, columns: "1id 2v 3a", want: []string{`{"id":1,"v":"old","a":null}`, `{"id":2,"v":null,"a":"x"}`, `{"id":3,"v":null,"a":"y"}`}},
		"other column": {
			others: []string{`{"id":3,"b":"y"}`}, row: `{"id":2,"a":"x"}`, columns: "1id 2v 3b 4a",
			want: []string{`{"id":1,"v":"old","b":null,"a":null}`, `{"id":2,"v":null,"b":null,"a":"x"}`, `{"id":3,"v":null,"b":"y","a":null}`},
		},
		"an id that came and went": {
			others: []string{`{"id":3,"b":"y"}`, "drop b"}, row: `{"id":2,"a":"x"}`, columns: "1id 2v 4a",
			want: []string{`{"id":1,"v":"old","a":null}`, `{"id":2,"v":null,"a":"x"}`, `{"id":3,"v":null,"a":null}`},
		},
	} {
		for _, key := range [][]string{nil, {"id"}} {
			t.Run(fmt.Sprint(name, key), func(t *testing.T) {
				lake, merging := newLake(t), WriteOptions{MergeSchema: true}
				must(lake.Create(t.Context(), "t", jsonInputs(stored), CreateOptions{Key: key}))
				table := must(lake.Table(t.Context(), "t"))
				overtake(lake, func() {
					for _, other := range c.others {
						if other[0] == '{' {
							must(table.Append(t.Context(), jsonInputs(other), merging))
						} else {
							alter(t, table, other)
						}
					}
				})
				_, err := table.Append(t.Context(), jsonInputs(c.row), WriteOptions{MergeSchema: strings.Contains(c.row, `"a"`)})
				if c.refusal != "" || err != nil {
					if err == nil || c.refusal == "" || !strings.Contains(err.Error(), c.refusal) {
						t.Fatalf("the write gives %v", err)
					}
					return
				}
				var columns []string
				for _, f := range must(table.Info(t.Context())).Schema.Fields {
					columns = append(columns, fmt.Sprint(f.ID, f.Name))
				}
				if got := strings.Join(columns, " "); got != c.columns {
					t.Errorf("the columns are %s", got)
				}
				expectRows(t, lake, "t/latest", c.want...)
			})
		}
	}
}

func TestAWriteThatIsOvertakenTwiceKeepsTheTurn(t *testing.T) {
	lake := newLake(t)
	table := newTable(t, lake, "id int")
	overtake(lake, func() { alter(t, table, "add a int") }, func() { alter(t, table, "add b int") }, func() {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if _, err := table.Alter(ctx, alterations("add c int"), WriteOptions{}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a third alter gives %v", err)
		}
	})
	must(table.Append(t.Context(), jsonInputs(`{"id":1}`), WriteOptions{}))
	expectRows(t, lake, "t/latest", `{"id":1,"a":null,"b":null}`)
	if objects := must(lake.engine().Store.List(t.Context(), table.ID())); len(objects) != 1 {
		t.Errorf("the write leaves %q", objects)
	}
}

func TestConcurrentAltersAndWrites(t *testing.T) {
	const writers, writes = 3, 5
	for _, key := range [][]string{nil, {"id"}} {
		lake := newLake(t)
		must(lake.Create(t.Context(), "t", nil, CreateOptions{Schema: must(schema.Parse("id int, v int")), Key: key}))
		table := must(lake.Table(t.Context(), "t"))
		var all sync.WaitGroup
		for writer := range writers {
			all.Go(func() {
				for i := range writes {
					row := fmt.Sprintf(`{"id":%d,"v":%[1]d,"c%[1]d":true}`, writer*writes+i)
					must(table.Append(t.Context(), jsonInputs(row), WriteOptions{MergeSchema: true}))
				}
			})
		}
		for _, to := range []string{"string", "int16", "decimal(20,2)", "int64"} {
			alter(t, table, "type id="+to, "type v="+to)
		}
		all.Wait()
		rows := readFolder(t, lake, "t/latest")
		for id := range writers * writes {
			isRight := func(row string) bool {
				return strings.HasPrefix(row, fmt.Sprintf(`{"id":%d,"v":%[1]d,`, id)) && strings.Contains(row, fmt.Sprintf(`"c%d":true`, id)) && strings.Count(row, "true") == 1
			}
			if !slices.ContainsFunc(rows, isRight) || len(rows) != writers*writes {
				t.Fatalf("row %d is not among %s", id, rows)
			}
		}
	}
}

func TestTheTargetFileSizeHoldsForLaterWrites(t *testing.T) {
	lake := newLake(t)
	table := newTable(t, lake, "id int64, v int64")
	files := func() int {
		must(table.Overwrite(t.Context(), csvOf(0, 50_000, 1, 0), OverwriteOptions{}))
		n, _ := must(lake.Rows(t.Context(), "t")).Stored()
		return n
	}
	before := files()
	if alter(t, table, "set target-file-size=50KB"); before != 1 || files() < 3 {
		t.Errorf("the rows take %d files, and then %d", before, files())
	}
}

// The changes of two partitions share a file once those are one.
func TestNamesOfChangesOutlastAConversionThatJoinsPartitions(t *testing.T) {
	lake, listed := newLake(t), listings{}
	table := newTable(t, lake, "p string", "p")
	must(table.Append(t.Context(), jsonInputs(`{"p":"7.0"}`, `{"p":"7"}`), WriteOptions{}))
	for _, flag := range []string{"type p=int8", "type p=string"} {
		listed.add(t, lake, "t/latest", "t/changes/0..")
		alter(t, table, flag)
	}
	listed.check(t, lake)
	if changes := strings.Join(readFolder(t, lake, "t/changes/0.."), ""); strings.Count(changes, `"p":"7"`) != 2 {
		t.Errorf("the changes are %s", changes)
	}
	must(table.Overwrite(t.Context(), jsonInputs(`{"p":"7"}`), OverwriteOptions{Partitions: true}))
	expectRows(t, lake, "t/latest", `{"p":"7"}`)
}

// Enough writes follow each widening for runs of several types to be merged.
func TestTheIndexServesThroughWidenings(t *testing.T) {
	lake := newLake(t)
	must(lake.Create(t.Context(), "t", nil, CreateOptions{
		Schema: must(schema.Parse("at time(ms), id int8, ts int16")), Key: []string{"at", "id"}, Precombine: []string{"ts"},
	}))
	table, keys := must(lake.Table(t.Context(), "t")), []string{}
	for _, step := range []struct {
		flags  []string
		at, id string
	}{
		{nil, "00:00:01", "-1"}, {[]string{"type id=decimal(4,1)"}, "00:00:01", "-0.1"},
		{[]string{"type at=time(ns)", "type ts=float32"}, "00:00:00.000001", "-1"}, {[]string{"type id=decimal(25,3)"}, "00:00:01", "-0.001"},
		{[]string{"type ts=float64"}, "00:00:01", "1000"}, {nil, "00:00:01", "-10"},
	} {
		alter(t, table, step.flags...)
		keys = append(keys, fmt.Sprintf(`{"at":%q,"id":%s,`, step.at, step.id))
		var late []string
		for _, key := range keys {
			late = append(late, key+`"ts":-4}`)
		}
		inserted := must(table.Upsert(t.Context(), jsonInputs(keys[len(keys)-1]+`"ts":-3}`), UpsertOptions{}))
		if lost := must(table.Upsert(t.Context(), jsonInputs(late...), UpsertOptions{})); inserted.Inserted != 1 || lost.Stale != int64(len(keys)) {
			t.Fatalf("after %s, a new key gives %+v, and late rows %+v", step.flags, inserted, lost)
		}
	}
	for _, key := range keys {
		if result := must(table.Upsert(t.Context(), jsonInputs(key+`"ts":-2.5}`), UpsertOptions{})); result.Updated != 1 {
			t.Errorf("a newer row for %s gives %+v", key, result)
		}
	}
}

func TestAWriteThatANewTextOptionOvertakes(t *testing.T) {
	lake := newLake(t)
	table := newTable(t, lake, "v string")
	overtake(lake, func() { alter(t, table, "set null=missing") })
	must(table.Append(t.Context(), []Input{{Reader: strings.NewReader("v\nmissing\n"), Format: "csv"}}, WriteOptions{}))
	expectRows(t, lake, "t/latest", `{"v":null}`)
}
