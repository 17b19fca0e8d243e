package schema

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"lakefs-mount/internal/base/testutil"
)

var seedSchemas = []string{
	"id BIGINT NOT NULL, a double precision null, b character varying(3), c binary(4), u uuid",
	"a numeric(10), b decimal(38, 38), d date, t time(3), e duration(s)",
	"a timestamp(3) with time zone, b timestamp[ns, tz='+01:00'], c timestamp(us, Europe/Berlin)",
	"a int[][], b array<text not null>, c map(int, row(x: uint8 not null, y struct<z float16>))",
	"\"a \"\"b\"\"\" bool, `c,d<` bool, É bool",
	"a " + strings.Repeat("list<", MaxDepth) + "int" + strings.Repeat(">", MaxDepth),
}

func allowance(inputBytes int) int { return 4<<20 + 2000*inputBytes }

func checkJSONRoundTrip(t *testing.T, s Schema) {
	t.Helper()
	text, err := json.Marshal(s)
	var read Schema
	if err == nil {
		err = json.Unmarshal(text, &read)
	}
	if err != nil || !reflect.DeepEqual(read, s) {
		t.Fatalf("%s reads back as %+v, %v; want %+v", text, read, err, s)
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range seedSchemas {
		f.Add(text)
	}
	f.Add(`"` + strings.Repeat(`""`, 20_000) + `" int`)
	f.Fuzz(func(t *testing.T, text string) {
		var s Schema
		var err error
		testutil.LimitAllocation(t, allowance(len(text)), func() { s, err = Parse(text) })
		if err != nil {
			return
		}
		if again, err := Parse(s.String()); err != nil || !reflect.DeepEqual(again, s) {
			t.Fatalf("%q reads back as %q, %v", s, again, err)
		}
		checkJSONRoundTrip(t, s)
		for i, field := range s.Fields {
			if found := s.Find(field.Name); found != i {
				t.Fatalf("column %d of %q is found at %d", i, s, found)
			}
		}
	})
}

func FuzzJSON(f *testing.F) {
	for _, text := range seedSchemas {
		s, err := Parse(text)
		if err != nil {
			f.Fatal(err)
		}
		s.Fields[0].ID, s.Fields[0].Masked = 7, true
		data, _ := json.Marshal(s)
		f.Add(data)
	}
	f.Add([]byte(`[{"name":"a","type":"map<","fields":[{"name":"key","type":"int"}]}]`))
	f.Add([]byte(`[{"name":"a","type":"list<","fields":[{"name":"x","type":"int"},{"name":"y","type":"int"}]}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var s Schema
		var err error
		testutil.LimitAllocation(t, allowance(len(data)), func() { err = json.Unmarshal(data, &s) })
		if err != nil || s.Validate() != nil {
			return
		}
		checkJSONRoundTrip(t, s)
		p := parser{rest: s.String(), anyZone: true}
		if fields, err := p.fields(0); err != nil || (Schema{Fields: fields}).String() != s.String() {
			t.Fatalf("%q reads back as %q, %v", s, fields, err)
		}
	})
}
