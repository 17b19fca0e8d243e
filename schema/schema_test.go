package schema

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func TestParseAcceptsCommonSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"id BIGINT NOT NULL, n integer null":        "id int64 not null, n int32",
		"a double precision, b real":                "a float64, b float32",
		"a varchar(20), b character varying(3)":     "a string, b string",
		"a numeric(10), b DECIMAL(38, 38)":          "a decimal(10,0), b decimal(38,38)",
		"a binary(4), b varbinary(4)":               "a binary(4), b binary",
		"a timestamp(3) with time zone":             "a timestamp(ms, UTC)",
		"a timestamp without time zone, b datetime": "a timestamp(us), b timestamp(us)",
		"a timestamp[ns, tz=+01:00]":                "a timestamp(ns, +01:00)",
		"a time, b duration(s), c interval":         "a time(us), b duration(s), c duration(us)",
		"a int[][], b timestamp[]":                  "a list<list<int32>>, b list<timestamp(us)>",
		"a array<text not null>, b map(int, uuid)":  "a list<string not null>, b map<int32, uuid>",
		"a struct<x: int, y struct(z date)>":        "a struct<x int32, y struct<z date>>",
		"\"a \"\"b\"\"\" bool, `c,d` bool, é bool":  `"a ""b""" bool, "c,d" bool, é bool`,
	} {
		s, err := Parse(text)
		if err != nil || s.String() != want {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, s, err, want)
		}
		if again, err := Parse(want); err != nil || !reflect.DeepEqual(again, s) {
			t.Errorf("Parse(%q) = %q, %v; want the same schema as for %q", want, again, err, text)
		}
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "expected a column name",
		"id":                               "expected a type",
		"id int,":                          "expected a column name",
		"id int primary key":               `expected a comma at "primary key"`,
		"id number":                        `unknown type "number"`,
		"id int, ID int":                   "have the same name",
		"a decimal":                        "as in decimal(10,2)",
		"a decimal(39,0)":                  "1 to 38 digits",
		"a timestamp(s)":                   "ms, us or ns",
		"a timestamp(us, Mars/Olympus)":    "unknown time zone",
		"a timestamp(us, +05:30)":          "whole hours",
		"a timestamp(us, +24:00)":          "whole hours",
		"a timestamp(us, Asia//Tokyo)":     "unknown time zone",
		"a int(3)":                         "does not take (3)",
		"a list<int":                       `expected ">"`,
		"a map<int>":                       "a key type and a value type",
		`"a int`:                           `a closing "`,
		"a " + strings.Repeat("list<", 99): "nested more than 32 deep",
		"a int" + strings.Repeat("[]", 33): "nested more than 32 deep",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.40q) fails with %v; want %q", text, err, want)
		}
	}
}

func TestJSONKeepsIDsAndMasks(t *testing.T) {
	s, err := Parse(`id int64 not null, "a<b" map<string, struct<at timestamp(ns, UTC) not null>>`)
	if err != nil {
		t.Fatal(err)
	}
	s.Fields[0].ID, s.Fields[0].Masked = 7, true
	inner := &s.Fields[1].Type.Fields[1].Type.Fields[0]
	inner.ID, inner.Type.Zone = 9, "Not/InTheDatabase"

	text, err := json.Marshal(s)
	if err != nil {
		t.Fatal(err)
	}
	var read Schema
	if err := json.Unmarshal(text, &read); err != nil || !reflect.DeepEqual(read, s) {
		t.Errorf("%s reads back as %+v, %v", text, read, err)
	}
}
