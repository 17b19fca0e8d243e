package textio

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"lakefs-mount/schema"
)

var liveFormula = regexp.MustCompile(`(?s)^[\pZ\p{Cc}\p{Cf}]*([=＝]|[-+@＋－＠].*\pL)`)

// checkInert reads an export as another program would, and fails on a name or string that a spreadsheet would run.
func checkInert(t *testing.T, format Format, text string, columns schema.Schema) {
	t.Helper()
	reader := csv.NewReader(strings.NewReader(text))
	if format == TSV {
		reader.Comma = '\t'
	}
	records, err := reader.ReadAll()
	if err != nil {
		t.Fatalf("%q is not standard %s: %v", text, format, err)
	}
	for row, record := range records {
		for i, cell := range record {
			if (row == 0 || columns.Fields[i].Type.Kind == schema.String) && liveFormula.MatchString(cell) {
				t.Fatalf("%q has the live formula %q", text, cell)
			}
		}
	}
}

// checkFormulas exports a table with the given column name and strings, and loads the export into the same table and into a new one.
func checkFormulas(t *testing.T, name string, values ...string) {
	t.Helper()
	var lines []byte
	for id, value := range values {
		line, _ := json.Marshal(map[string]any{name: value, "id": id}) // these types cannot fail
		lines = append(append(lines, line...), '\n')
	}
	columns := fmt.Sprintf(`"%s" string, id int64`, strings.ReplaceAll(name, `"`, `""`))
	out, err := input{format: JSONLines, text: string(lines), columns: columns}.load(t)
	if err != nil {
		t.Fatal(err)
	}
	for _, format := range []Format{CSV, TSV} {
		text := out.write(format)
		checkInert(t, format, text, out.layout.Schema)
		for _, known := range []string{columns, ""} {
			back, err := input{format: format, text: text, columns: known}.load(t)
			if err != nil {
				t.Fatalf("%q does not load back into %q: %v", text, known, err)
			}
			if got := back.layout.Schema.Fields[0].Name; got != name || back.values() != out.values() {
				t.Fatalf("%q loads back as column %q with %s; want %q with %s", text, got, back.values(), name, out.values())
			}
		}
	}
}

func TestEscapedFormulasLoadBack(t *testing.T) {
	pieces := []string{"'", "'", "'", "=", "=", "+", "-", "@", "＝", "－", " ", "\t", "\r", "\n", "\u00a0", "\ufeff", "a", "é", "1", "e5", `"`, ",", ";", `\`}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		text := func() (s string) {
			for range random.IntN(6) {
				s += pieces[random.IntN(len(pieces))]
			}
			return s
		}
		values := []string{"words"} // so that a new column is a string
		for range 12 {
			values = append(values, text())
		}
		name := []string{"", "'", "''"}[random.IntN(3)] + []string{"=", "@", " =", "-", "x"}[random.IntN(5)] + "n"
		t.Run(fmt.Sprint(seed), func(t *testing.T) { checkFormulas(t, name, values...) })
	}
}

func FuzzFormulas(f *testing.F) {
	for _, text := range []string{"=1+1", "'=1+1", "''@a", "\t=a", "' -x", "-1", "'tis", "'", "-1e5"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkFormulas(t, "=n", "words", text, "'"+text) })
}

func TestOnlyAnEscapeLosesItsApostrophe(t *testing.T) {
	const text = "a\n'tis\n'007\n'-5\n'+49 151\n'\n'=A1\n\"'@me\"\n''=A1\n=A1\n"
	for flags, want := range map[string]string{
		"":             `["'tis"] ["'007"] ["'-5"] ["'+49 151"] ["'"] ["=A1"] ["@me"] ["'=A1"] ["=A1"]`,
		"formulas=raw": `["'tis"] ["'007"] ["'-5"] ["'+49 151"] ["'"] ["'=A1"] ["'@me"] ["''=A1"] ["=A1"]`,
	} {
		out, err := input{text: text, flags: flags}.load(t)
		if err != nil {
			t.Fatal(err)
		}
		if got := out.values(); got != want || strings.Contains(out.notices, "--formulas raw") != (flags == "") {
			t.Errorf("with %q, got %s and the notices %q; want %s", flags, got, out.notices, want)
		}
	}
	cell := `<row><c t="inlineStr"><is><t>'=A1</t></is></c></row>`
	for format, text := range map[Format]string{JSONLines: `{"'=A1": "'=A1"}`, XLSX: workbook(cell+cell, "", "")} {
		out, err := input{format: format, text: text}.load(t)
		if err != nil {
			t.Fatal(err)
		}
		if name := out.layout.Schema.Fields[0].Name; name != "'=A1" || out.values() != `["'=A1"]` {
			t.Errorf("%s gives column %q with %s; want the apostrophes kept", format, name, out.values())
		}
	}
}
