package avroio

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/avro"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/external/tablelog"
)

func recordOf(types ...string) string {
	for i := range types {
		types[i] = fmt.Sprintf(`{"name":"c%d","type":%s}`, i, types[i])
	}
	return `{"type":"record","name":"r","namespace":"n","fields":[` + strings.Join(types, ",") + `]}`
}

const point = `{"type":"record","name":"p","fields":[{"name":"x","type":["int","null"]},{"name":"y","type":"string"}]}`

type object = map[string]any

// Each leaf is spelled as its entries, with their repetition and definition levels.
var cases = []struct {
	avroType, ownType string
	value             any
	leaves            string
}{
	{`"boolean"`, "bool not null", true, "0.0=true"},
	{`["null","long"]`, "int64", nil, "0.0"},
	{`["float","null"]`, "float32", 1.5, "0.1=1.5"},
	{`["double"]`, "float64 not null", -2.0, "0.0=-2"},
	{`{"type":"enum","name":"e","symbols":["A","B"]}`, "string not null", "B", "0.0=B"},
	{`{"type":"fixed","name":"f","size":2}`, "binary(2) not null", []byte{1, 2}, `0.0=\x0102`},
	{`{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}`, "decimal(30,2) not null", big.NewRat(-257, 100), "0.0=-2.57"},
	{`{"type":"fixed","name":"d","size":9,"logicalType":"decimal","precision":5,"scale":1}`, "decimal(5,1) not null", big.NewRat(-128, 10), "0.0=-12.8"},
	{`{"type":"record","name":"v","logicalType":"variant","fields":[{"name":"metadata","type":"bytes"},{"name":"value","type":"bytes"}]}`, "json not null",
		object{"metadata": []byte{1, 1, 0, 1, 'a'}, "value": []byte{2, 1, 0, 0, 1, 4}}, `0.0={"a":true}`},
	{`{"type":"int","logicalType":"date"}`, "date not null", -1, "0.0=1969-12-31"},
	{`{"type":"int","logicalType":"time-millis"}`, "time(ms) not null", 1000, "0.0=00:00:01"},
	{`{"type":"long","logicalType":"timestamp-millis"}`, "timestamp(ms, UTC) not null", 1000, "0.0=1970-01-01T00:00:01Z"},
	{`{"type":"long","logicalType":"local-timestamp-micros"}`, "timestamp(us) not null", 1000000, "0.0=1970-01-01T00:00:01"},
	{`["null",{"type":"array","items":["null",` + point + `]}]`, "list<struct<x int32, y string not null>>",
		[]any{object{"x": 1, "y": "a"}, nil, object{"x": nil, "y": "b"}}, "0.4=1 1.2 1.3|0.3=a 1.2 1.3=b"},
	{`{"type":"map","values":{"type":"array","items":"int"}}`, "map<string, list<int32 not null> not null> not null", object{"k": []any{1, 2}}, "0.1=k|0.2=1 2.2=2"},
	{`{"type":"array","items":{"type":"array","items":"int"}}`, "list<list<int32 not null> not null> not null", []any{[]any{}, []any{7}}, "0.1 1.2=7"},
}

func TestValuesBecomeColumns(t *testing.T) {
	for _, c := range cases {
		s, err := Parse(recordOf(c.avroType))
		if err != nil {
			t.Fatal(c.avroType, err)
		}
		record, err := avro.MustParse(recordOf(c.avroType)).Encode(object{"c0": c.value})
		rows := s.Layout.NewBatch()
		if _, failure := s.Append(rows, record); err != nil || failure != nil {
			t.Fatal(c.avroType, err, failure)
		}
		var leaves []string
		for i, column := range rows.Columns {
			var entries []string
			for entry, values := 0, 0; entry < len(column.Def); entry++ {
				text := fmt.Appendf(nil, "%d.%d", slices.Concat(column.Rep, []byte{0})[entry], column.Def[entry])
				if column.Def[entry] == column.MaxDef {
					text, values = scalar.Format(append(text, '='), &s.Layout.Leaves[i].Field.Type, column.Value(values)), values+1
				}
				entries = append(entries, string(text))
			}
			leaves = append(leaves, strings.Join(entries, " "))
		}
		if got := strings.Join(leaves, "|"); got != c.leaves || s.Layout.Schema.String() != "c0 "+c.ownType {
			t.Errorf("%s is %s with %s", c.avroType, s.Layout.Schema, got)
		}
		for _, damaged := range [][]byte{record[:len(record)-1], append(record, 0)} {
			if _, err := s.Append(s.Layout.NewBatch(), damaged); !errors.Is(err, ErrCorrupt) {
				t.Errorf("%s takes %x: %v", c.avroType, damaged, err)
			}
		}
	}
}

func TestNamedTypesAreFound(t *testing.T) {
	s, err := Parse(recordOf(point, `"p"`, `["null","n.p"]`))
	if err != nil || len(s.Layout.Leaves) != 6 {
		t.Fatal(s, err)
	}
}

func TestTypesWithoutACounterpartAreRefused(t *testing.T) {
	doubling := []string{`{"type":"record","name":"t0","fields":[{"name":"a","type":"int"}]}`}
	for i := range 30 {
		doubling = append(doubling, fmt.Sprintf(`{"type":"record","name":"t%d","fields":[{"name":"a","type":"t%d"},{"name":"b","type":"t%[2]d"}]}`, i+1, i))
	}
	for text, want := range map[string]string{
		recordOf(`["null","r"]`):            "recursive",
		recordOf(doubling...):               "too wide",
		recordOf(`["null","int","string"]`): "union",
		recordOf(`"null"`):                  "type null",
		recordOf(`{"type":"bytes","logicalType":"decimal","precision":50}`):           "decimal(50, 0)",
		recordOf(`{"type":"array","items":{"type":"record","name":"e","fields":[]}}`): "no fields",
	} {
		if _, err := Parse(text); !errors.As(err, new(tablelog.FeatureError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s gives %v, want %q", text, err, want)
		}
	}
}

func FuzzRecord(f *testing.F) {
	for _, c := range cases {
		record, _ := avro.MustParse(recordOf(c.avroType)).Encode(object{"c0": c.value})
		f.Add(recordOf(c.avroType), record)
	}
	f.Fuzz(func(t *testing.T, text string, record []byte) {
		testutil.LimitAllocation(t, 256<<20, func() {
			s, err := Parse(text)
			if err != nil {
				return
			}
			rows := s.Layout.NewBatch()
			if _, err := s.Append(rows, record); err != nil {
				return
			}
			for _, c := range rows.Columns {
				if c.Rows() != 1 || c.Values() != strings.Count(string(c.Def), string(rune(c.MaxDef))) {
					t.Errorf("one record became %+v", c)
				}
			}
		})
	})
}
