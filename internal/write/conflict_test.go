package write_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

func TestACommitDuringStaging(t *testing.T) {
	t.Parallel()
	table := newTable(t, "id int, p int", "p")
	table.Do(write.Append{Inputs: jsonRows(oldRow)})
	interfere := func(row string) {
		writetest.Overtake(table.Lake, func() { table.Do(write.Append{Inputs: jsonRows(row)}) })
	}

	interfere(`{"p":1}`)
	if _, err := (write.Append{Inputs: jsonRows(oldRow)}).Run(t.Context(), table.Table, write.Options{IfVersion: new(int64(1))}); !errors.Is(err, lake.ErrNotNewest) {
		t.Errorf("a write that was overtaken gives %v", err)
	}

	interfere(`{"id":5}`)
	result := table.Do(write.Overwrite{Inputs: jsonRows(oldRow)})
	fields := must(table.Tree.Reader(table.Table).Info(t.Context())).Schema.Fields
	if result.Version != 4 || result.Deleted != 3 || !fields[0].Masked || !fields[1].Masked {
		t.Errorf("an overwrite that was overtaken gives %+v and %+v", result, fields)
	}
}

func TestAWriteThatANewSchemaOvertakes(t *testing.T) {
	t.Parallel()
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
				table, merging := writetest.New(t, write.Create{Inputs: jsonRows(stored), Key: key}), write.Options{MergeSchema: true}
				writetest.Overtake(table.Lake, func() {
					for _, other := range c.others {
						if other[0] == '{' {
							must(write.Append{Inputs: jsonRows(other)}.Run(t.Context(), table.Table, merging))
						} else {
							table.Alter(other)
						}
					}
				})
				_, err := (write.Append{Inputs: jsonRows(c.row)}).Run(t.Context(), table.Table, write.Options{MergeSchema: strings.Contains(c.row, `"a"`)})
				if c.refusal != "" || err != nil {
					if err == nil || c.refusal == "" || !strings.Contains(err.Error(), c.refusal) {
						t.Fatalf("the write gives %v", err)
					}
					return
				}
				var columns []string
				for _, f := range must(table.Tree.Reader(table.Table).Info(t.Context())).Schema.Fields {
					columns = append(columns, fmt.Sprint(f.ID, f.Name))
				}
				if got := strings.Join(columns, " "); got != c.columns {
					t.Errorf("the columns are %s", got)
				}
				table.Expect("t/latest", c.want...)
			})
		}
	}
}

func TestAWriteThatIsOvertakenTwiceKeepsTheLock(t *testing.T) {
	t.Parallel()
	table := newTable(t, "id int")
	writetest.Overtake(table.Lake, func() { table.Alter("add a int") }, func() { table.Alter("add b int") }, func() {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if _, err := writetest.Alteration("add c int").Run(ctx, table.Table, write.Options{}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a third alter gives %v", err)
		}
	})
	table.Do(write.Append{Inputs: jsonRows(`{"id":1}`)})
	table.Expect("t/latest", `{"id":1,"a":null,"b":null}`)
	if objects := must(table.Lake.ObjectNames(t.Context(), table.ID)); len(objects) != 1 {
		t.Errorf("the write leaves %q", objects)
	}
}

func TestAWriteThatANewTextOptionOvertakes(t *testing.T) {
	t.Parallel()
	table := newTable(t, "v string")
	writetest.Overtake(table.Lake, func() { table.Alter("set null=missing") })
	table.Do(write.Append{Inputs: []input.Input{{Reader: strings.NewReader("v\nmissing\n"), Format: "csv"}}})
	table.Expect("t/latest", `{"v":null}`)
}

func TestAWriteDoesNotOutliveItsTable(t *testing.T) {
	t.Parallel()
	table := newTable(t, "id int, p int")
	writetest.Overtake(table.Lake, func() {
		must(write.Drop{}.Run(t.Context(), table.Lake, "t", write.Options{}))
		must(write.Create{Schema: must(schema.Parse("id int, p int"))}.Run(t.Context(), table.Lake, "t", write.Options{}))
	})
	if _, err := (write.Append{Inputs: jsonRows(oldRow)}).Run(t.Context(), table.Table, write.Options{}); !errors.Is(err, lake.ErrNotFound) {
		t.Errorf("a write to a table that is dropped meanwhile gives %v", err)
	}
	if rows := writetest.Rows(t, table.Tree, "t"); len(rows) > 0 {
		t.Errorf("the new table of its name holds %s", rows)
	}
}

func TestAWriteFollowsItsTableThroughARename(t *testing.T) {
	t.Parallel()
	table := newOrderedTable(t, `{"id":1,"ts":1}`)
	rows := &readerAfter{strings.NewReader(`{"id":2,"ts":1}`), func() {
		must(write.Rename{To: "old"}.Run(t.Context(), table.Tree, "t", write.Options{}))
		must(write.Create{Inputs: jsonRows(`{"id":7,"ts":7}`)}.Run(t.Context(), table.Lake, "t", write.Options{}))
	}}
	table.Do(write.Append{Inputs: []input.Input{{Path: "rows.jsonl", Reader: rows}}})
	// A statement could read the other table by that name.
	if _, err := writetest.DeleteWhere(func(string) bool { return true }).Run(t.Context(), table.Table, write.Options{}); !errors.Is(err, lake.ErrNotFound) || !strings.Contains(err.Error(), `renamed to "old"`) {
		t.Errorf("a statement gives %v", err)
	}
	table.Expect("old/latest", `{"id":1,"ts":1}`, `{"id":2,"ts":1}`)
	table.Expect("t/latest", `{"id":7,"ts":7}`)
}

func TestADryRunThatIsOvertaken(t *testing.T) {
	t.Parallel()
	table := writetest.Keyed(t, 10)
	table.Do(write.Delete{Inputs: csvRows(0, 1, 1, 0)})
	other := writetest.Open(t, table.Lake.Dir)
	writetest.Watch(table.Lake, func(string) {
		other.Do(write.Upsert{Inputs: csvRows(1, 5, 1, 1)})
	})
	result := must(write.Upsert{Inputs: csvRows(0, 10, 1, 2)}.Run(t.Context(), table.Table, write.Options{DryRun: true}))
	if result.Inserted != 1 || result.Updated != 9 || must(other.Tree.Reader(other.Table).Info(t.Context())).Version != 2 {
		t.Errorf("got %+v", result)
	}
}

// readerAfter runs a function when a write first reads its input, and so has begun.
type readerAfter struct {
	io.Reader
	first func()
}

func (r *readerAfter) Read(p []byte) (int, error) {
	if first := r.first; first != nil {
		r.first = nil
		first()
	}
	return r.Reader.Read(p)
}
