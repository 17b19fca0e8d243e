package convert

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

func layoutOf(t testing.TB, columns string) *batch.Layout {
	t.Helper()
	s, err := schema.Parse(columns)
	if err != nil {
		t.Fatal(err)
	}
	for i := range s.Fields {
		s.Fields[i].ID = int32(i + 1)
	}
	return batch.NewLayout(s)
}

// parseRows reads rows of flat columns, such as "1,a" and "2,null".
func parseRows(t testing.TB, layout *batch.Layout, rows ...string) *batch.Batch {
	t.Helper()
	b := layout.NewBatch()
	for _, row := range rows {
		for i, text := range strings.Split(row, ",") {
			c := &b.Columns[i]
			if text == "null" {
				c.AppendEntry(0, 0)
				continue
			}
			value, err := scalar.Parse(nil, &layout.Leaves[i].Field.Type, []byte(text))
			if err != nil {
				t.Fatal(err)
			}
			c.AppendEntry(0, c.MaxDef)
			c.AppendValue(value)
		}
		b.Rows++
	}
	return b
}

// formatRows is the reverse of parseRows, with a space between rows.
func formatRows(layout *batch.Layout, b *batch.Batch) string {
	var picker batch.Picker
	picker.Index(b)
	rows := make([]string, b.Rows)
	for row := range rows {
		texts := slices.Repeat([]string{"null"}, len(layout.Leaves))
		for i := range texts {
			if value, ok := picker.Scalar(i, row); ok {
				texts[i] = string(scalar.Format(nil, &layout.Leaves[i].Field.Type, value))
			}
		}
		rows[row] = strings.Join(texts, ",")
	}
	return strings.Join(rows, " ")
}

func TestAnInputFitsATableByName(t *testing.T) {
	table := layoutOf(t, "id int32 not null, price decimal(6,2), note string")
	for _, c := range []struct{ columns, rows, want, wantErr string }{
		{columns: "PRICE int16, id int64", rows: "5,1 null,2", want: "1,5.00,null 2,null,null"},
		{columns: "id int64", rows: "1 3000000000", wantErr: `row 12, column "id": the value "3000000000" does not fit int32`},
		{columns: "id int64", rows: "1 2 null", wantErr: `row 13, column "id": the value is null`},
		{columns: "id int32, price float64", rows: "1,0.125", wantErr: "digits would be lost"},
		{columns: "id string", rows: "1", wantErr: `column "id" is string in the input but int32 in the table`},
		{columns: "id int32, other bool", rows: "1,true", wantErr: `the table has no column "other"`},
		{columns: "note string", rows: "a", wantErr: `column "id" is "not null" but the input lacks it`},
	} {
		input, got := layoutOf(t, c.columns), ""
		plan, err := NewPlan(input, table, Options{})
		if err == nil {
			var out *batch.Batch
			if out, err = plan.Apply(parseRows(t, input, strings.Fields(c.rows)...), 10); err == nil {
				got = formatRows(table, out)
			}
		}
		if got != c.want || (err == nil) != (c.wantErr == "") || !strings.Contains(fmt.Sprint(err), c.wantErr) {
			t.Errorf("%s with %s gives %q, %v", c.columns, c.rows, got, err)
		}
	}
}

func TestAStoredFileGoesThroughEachLaterConversion(t *testing.T) {
	file, table := layoutOf(t, "old string"), layoutOf(t, "renamed string, added bool")
	number := layoutOf(t, "old float64").Schema
	history := History{{Version: 1, From: file.Schema, To: number}, {Version: 2, From: number, To: file.Schema}}
	for storedAt, want := range map[int64]string{0: "1.5,null", 2: "1.50,null"} {
		plan, err := history.After(storedAt).NewPlan(file, table, nil)
		if err != nil {
			t.Fatal(err)
		}
		out, err := plan.Apply(parseRows(t, file, "1.50"), 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := formatRows(table, out); got != want {
			t.Errorf("a file of version %d shows %s; want %s", storedAt, got, want)
		}
	}
}

func BenchmarkConvert(b *testing.B) {
	rows := make([]string, 8192)
	for i := range rows {
		rows[i] = strconv.Itoa(i)
	}
	for _, c := range [][2]string{{"int32", "int64"}, {"int64", "int32"}, {"int32", "decimal(38,2)"}, {"float64", "int64"}, {"string", "int64"}} {
		b.Run(c[0]+" to "+c[1], func(b *testing.B) {
			input := layoutOf(b, "v "+c[0])
			plan, err := NewPlan(input, layoutOf(b, "v "+c[1]), Options{Declared: map[int]bool{0: true}})
			if err != nil {
				b.Fatal(err)
			}
			in := parseRows(b, input, rows...)
			for b.Loop() {
				if _, err := plan.Apply(in, 0); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
