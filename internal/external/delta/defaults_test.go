package delta

import (
	"strings"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/schema"
)

const unsupported = "unsupported"

// The supported defaults are spelled as Spark 4.1 stores them.
var defaultCases = []struct{ column, sql, want string }{
	{"int32", "42", "42"},
	{"int8", "-1Y", "-1"},
	{"int64", "CAST(-42 AS BIGINT)", "-42"},
	{"int32", "CAST(NULL AS INT)", "NULL"},
	{"float32", "CAST('1.1' AS FLOAT)", "1.1"},
	{"float32", "CAST('-Infinity' AS FLOAT)", "-Inf"},
	{"float64", "1.0E30D", "1e+30"},
	{"decimal(10,2)", "CAST(1.5BD AS DECIMAL(10,2))", "1.50"},
	{"bool", "true", "true"},
	{"string", `'it\'s \\ a` + "\n" + `b é'`, "it's \\ a\nb é"},
	{"string", "''", ""},
	{"string", "'null'", "null"},
	{"string", "'CAST(1 AS INT)'", "CAST(1 AS INT)"},
	{"string", "CAST(42 AS STRING)", "42"},
	{"binary", "X'01FF'", `\x01ff`},
	{"date", "DATE '2020-01-02'", "2020-01-02"},
	{"timestamptz", "TIMESTAMP '2020-01-02 03:04:05.5'", "2020-01-02T03:04:05.5Z"},
	{"timestamp", "TIMESTAMP_NTZ '2020-01-02 03:04:05'", "2020-01-02T03:04:05"},
	{"json", `PARSE_JSON('{"a":1}')`, `{"a":1}`},
	{"list<int32>", "ARRAY()", ""},
	{"list<int32>", "NULL", "NULL"},
	{"list<int32>", "ARRAY(1, 2)", unsupported},
	{"struct<a int32>", "NAMED_STRUCT('a', 1)", unsupported},
	{"int32", "CAST(1.5BD AS INT)", unsupported},
	{"int32", "''", unsupported},
	{"float64", "CAST('1.1' AS FLOAT)", unsupported},
	{"string", "'a' || 'b'", unsupported},
	{"string", `'a\tb'`, unsupported},
	{"date", "CURRENT_DATE()", unsupported},
}

func typeNamed(t testing.TB, name string) *schema.Type {
	s, err := schema.Parse("c " + name)
	if err != nil {
		t.Fatal(err)
	}
	return &s.Fields[0].Type
}

func TestTheDefaultOfAnAddedColumn(t *testing.T) {
	for _, c := range defaultCases {
		column := typeNamed(t, c.column)
		var got string
		switch d := existsDefault(column, c.sql); {
		case strings.Contains(d.Fault, "is not supported"):
			got = unsupported
		case !d.IsSet:
			got = "NULL"
		case !column.Kind.IsNested():
			got = string(scalar.Format(nil, column, d.Value))
		}
		if got != c.want {
			t.Errorf("%s as %s is %q, want %q", c.sql, c.column, got, c.want)
		}
	}
}

// FuzzDefault checks that a default is a complete value of its column's type.
func FuzzDefault(f *testing.F) {
	for i, c := range defaultCases {
		f.Add(uint(i), c.sql)
	}
	f.Fuzz(func(t *testing.T, i uint, sql string) {
		column := typeNamed(t, defaultCases[i%uint(len(defaultCases))].column)
		d := existsDefault(column, sql)
		if d.IsSet && d.Fault == "" && !column.Kind.IsNested() && batch.Width(column) > 0 && len(d.Value) != batch.Width(column) {
			t.Fatalf("%q as %s is %x", sql, column, d.Value)
		}
	})
}
