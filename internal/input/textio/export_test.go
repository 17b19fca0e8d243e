package textio

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"lakefs-mount/internal/column/batch"
)

// storedValues has some values for each table option.
var storedValues = map[string][]string{
	"delimiter":   {";", "tab", "|", ",", "space", ":", "."},
	"quote":       {"double", "single", "backslash", "escaped", "none"},
	"header":      {"none", "1", "3"},
	"skip-lines":  {"last", "1", "2,4-5,last", "none"},
	"sheet":       {"x"},
	"encoding":    {"windows-1252", "utf-16le", "shift_jis", "utf-8"},
	"decimal":     {",", "."},
	"date-format": {"dmy", "ymd", "%Y-%d-%m", "%d/%m/%y", "%Y-%m-%dT%H:%M:%SZ"},
	"timezone":    {"Europe/Berlin", "+05:30"},
	"formulas":    {"raw", "escaped"},
	"century":     {"1900"},
	"numbers":     {"loose"},
	"null":        {"NA", ",", "-999,-999.0,0,1.234", "2026-04-03,12:30:00,90s,false,NaN,[],1e+20"},
}

// exportedColumns are types with awkward values, as JSON.
var exportedColumns = [][]string{
	{"int64", "-999", "0", "1234"},
	{"float64", "1.234", "-999", "1e20", `"NaN"`, "0.5", "1234.567", "1.5e-7"},
	{"decimal(9,3)", "1.234", "-999", "100"},
	{"string", `"é"`, `"NA"`, `"1.234"`, `"-999"`, `"=1+1"`, `"'=A1"`, `"a,b"`, `"a;b"`, `"it's"`, `"#REF!"`, `"x y"`},
	{"string", `"Total"`, `"Grand Total"`, `"Source: a"`, `"kg"`, `"a b"`},
	{"string", `""`, `" "`, `"\\N"`, `"a\tb\n\"c\"\\"`, `"sep=;"`, `"c0"`},
	{"bool", "true", "false"},
	{"date", `"2026-04-03"`, `"0047-12-25"`},
	{"timestamp(us)", `"2026-04-03T12:30:00"`, `"2026-04-03T12:30:00.25"`},
	{"timestamp(ms, Europe/Berlin)", `"2026-10-25T00:30:00Z"`},
	{"time(ms)", `"12:30:00"`},
	{"duration(s)", `"90s"`},
	{"binary", `"\\x00ff"`},
	{"list<string>", `["NA","-999"]`, "[]"},
	{"map<decimal(9,3), date>", `{"1.234":"2026-04-03"}`},
	{"struct<x float64>", `{"x":1.234}`, `{"x":-999}`},
	{"json", `{"a":1.234}`, `"NA"`, "0"},
}

func randomTable(t *testing.T, random *rand.Rand) outcome {
	var columns []string
	rows := make([][]string, random.IntN(5))
	for i := range 1 + random.IntN(4) {
		column := exportedColumns[random.IntN(len(exportedColumns))]
		columns = append(columns, fmt.Sprintf("c%d %s", i, column[0]))
		for row := range rows {
			if value := random.IntN(len(column)); value > 0 {
				rows[row] = append(rows[row], fmt.Sprintf(`"c%d":%s`, i, column[value]))
			}
		}
	}
	in := input{format: JSONLines, columns: strings.Join(columns, ", ")}
	for _, row := range rows {
		in.text += "{" + strings.Join(row, ",") + "}\n"
	}
	table, err := in.load(t)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestExportLoadsBackUnderStoredOptions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		stored := map[string]string{}
		for _, name := range OptionNames() {
			if values := storedValues[name]; values == nil {
				t.Fatalf("the option %s has no values to try", name)
			} else if random.IntN(3) == 0 {
				stored[name] = values[random.IntN(len(values))]
			}
		}
		options, err := NewOptions(nil, stored)
		if err != nil {
			t.Fatal(err)
		}
		table, format := randomTable(t, random), []Format{CSV, CSV, TSV, JSONLines}[random.IntN(4)]
		var text bytes.Buffer
		w := NewWriter(&text, table.layout, format)
		w.Follow(options)
		w.RawFormulas = options.Rules.RawFormulas
		if err = w.Write(table.rows); err == nil {
			err = w.Close()
		}
		if err != nil {
			hasNoQuotes := format != JSONLines && (stored["quote"] == "none" || stored["quote"] == "escaped")
			mayClash := stored["delimiter"] != "" || stored["null"] != "" || strings.Contains(table.layout.Schema.String(), " string")
			if !hasNoQuotes || !mayClash {
				t.Errorf("under %q, %s is not written: %v", stored, table.values(), err)
			}
			continue
		}
		back := outcome{layout: table.layout, rows: table.layout.NewBatch()}
		f, err := Open(Input{Bytes: io.NewSectionReader(bytes.NewReader(text.Bytes()), 0, int64(text.Len())), Format: format, Options: options, Known: table.layout.Schema})
		if err == nil {
			err = f.Read(Destination{Layout: table.layout}, func(b *batch.Batch) error {
				back.rows.Append(b)
				return nil
			})
		}
		if err != nil || back.values() != table.values() {
			t.Errorf("under %q, the %s %q loads as %s, %v; want %s", stored, format, text.String(), back.values(), err, table.values())
		}
	}
}
