package textio

import (
	"math"
	"strings"
	"testing"

	"lakefs-mount/internal/batch"
	"lakefs-mount/schema"
)

// readAsJSON returns the rows of text as JSON Lines.
func readAsJSON(t *testing.T, format Format, columns, text string) (string, error) {
	t.Helper()
	s, err := schema.Parse(columns)
	if err != nil {
		t.Fatal(err)
	}
	var out []byte
	layout := batch.NewLayout(s)
	err = Read(strings.NewReader(text), format, layout, nil, func(b *batch.Batch) error {
		rows := NewJSONRows(layout, b)
		for range b.Rows {
			out = append(rows.Next(out), '\n')
		}
		return nil
	})
	return strings.TrimSpace(string(out)), err
}

func TestRead(t *testing.T) {
	const ab = "a int, b string"
	for _, c := range []struct {
		format              Format
		columns, text, want string
	}{
		{CSV, ab, "\ufeffB,a\r\nx,1\r\n\r\n", `{"a":1,"b":"x"}`},
		{CSV, ab, "a,b\n,\n\"\",\"\"", `{"a":null,"b":null}` + "\n" + `{"a":null,"b":""}`},
		{CSV, ab, "a,b\n\"1\",\"x,\"\"y\"\"\r\nz\"\n", `{"a":1,"b":"x,\"y\"\r\nz"}`},
		{CSV, ab, "b\n 5\" \n\n", `{"a":null,"b":" 5\" "}` + "\n" + `{"a":null,"b":null}`},
		{CSV, ab, "b\n" + strings.Repeat("x", 300_000), `{"a":null,"b":"` + strings.Repeat("x", 300_000) + `"}`},
		{CSV, ab, "", ""},
		{CSV, "l list<int>", "l\n\"[1,null]\"\n", `{"l":[1,null]}`},
		{TSV, ab, "a\tb\n1\tx,y\n", `{"a":1,"b":"x,y"}`},
		{JSONLines, ab, `{"B":"\u00e9\n","a":2.0}` + "\n\n" + `{"b":{"k":[1]}}`, `{"a":2,"b":"é\n"}` + "\n" + `{"a":null,"b":"{\"k\":[1]}"}`},
		{JSONLines, "s struct<x int, l list<list<int>>>", `{"s":null}` + "\n" + `{"s":{}}` + "\n" + `{"s":{"l":[[],null,[1,2],[3]]}}`,
			`{"s":null}` + "\n" + `{"s":{"x":null,"l":null}}` + "\n" + `{"s":{"x":null,"l":[[],null,[1,2],[3]]}}`},
		{JSONLines, "m map<int, float64>", `{"m":{"1":"NaN","2":null}}`, `{"m":{"1":"NaN","2":null}}`},
		{JSONLines, "m map<list<int>, bool>", `{"m":[{"value":true,"key":[1]}]}`, `{"m":[{"key":[1],"value":true}]}`},
	} {
		if got, err := readAsJSON(t, c.format, c.columns, c.text); err != nil || got != c.want {
			t.Errorf("%.60q reads as %.200s, %v; want %.200s", c.text, got, err, c.want)
		}
	}
}

func TestReadNamesTheFault(t *testing.T) {
	const columns = "a int not null, s struct<l list<int8>>"
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{CSV, "a\n1\n2.5\n", `row 2, column "a": the value "2.5" does not fit int32`},
		{CSV, "a,s\n,\n", `row 1, column "a": the value is null`},
		{CSV, "a,s\n1\n", "line 2 has 1 values but the header has 2"},
		{CSV, "a,s\n1,\"{\n2,\n", "line 2: a double quote is never closed"},
		{CSV, "a,s\n\"1\"2,\n", "follows a closing quote"},
		{CSV, "a,s\n1,{x\n", `row 1, column "s": the value "{x" does not fit`},
		{CSV, "a,A\n", "have the same name"},
		{CSV, "a,\n", "column 2 has no name"},
		{CSV, "a\r1\r", "bare carriage return"},
		{CSV, "a,email\n", `no column "email"`},
		{CSV, "s\n", `"a" is "not null" but the input lacks it`},
		{JSONLines, `{"a":1}` + "\n" + `{"a":1,"s":{"z":1}}`, `row 2: the table has no column "s.z"`},
		{JSONLines, `{"a":1,"s":{"l":[1,300]}}`, `row 1, column "s.l.element": the value "300"`},
		{JSONLines, `{"a":1,"s":[]}`, "another shape"},
		{JSONLines, `{"a":1,"A":2}`, "given twice"},
		{JSONLines, `{}`, "the value is null"},
		{JSONLines, `{"a":1} {"a":2}`, "line 1: it is not valid JSON: text follows"},
		{JSONLines, `{"a":1}` + "\n" + `{"a":`, "line 2: it is not valid JSON"},
		{JSONLines, `[{"a":1}]`, "one whole object on each line"},
	} {
		if _, err := readAsJSON(t, c.format, columns, c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q fails with %v; want %q", c.text, err, c.want)
		}
	}
}

func TestInference(t *testing.T) {
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{CSV, "a,b,c\n1,,2026-03-01\n2.5,,\n", "a float64, b null, c date"},
		{CSV, "a\n" + strings.Repeat("1\n", 100_000) + "late\n", "a string"},
		{JSONLines, `{"a":"1","b":[]}` + "\n" + `{"c":{"d":true},"B":[1,2.5]}`, "a string, b list<float64>, c struct<d bool>"},
		{JSONLines, `{"a":1,"b":{},"c":[1]}` + "\n" + `{"a":[1],"c":{"d":1}}`, "a string, b string, c string"},
	} {
		var in Inference
		err := in.Add(strings.NewReader(c.text), c.format, math.MaxInt64)
		if got := (schema.Schema{Fields: in.Fields()}).String(); err != nil || got != c.want {
			t.Errorf("%.60q is inferred as %s, %v; want %s", c.text, got, err, c.want)
		}
	}
}
