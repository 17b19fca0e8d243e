package textio

import (
	"archive/zip"
	"bytes"
	"fmt"
	"strings"
	"testing"
)

// checkInput asserts what holds for any text: block boundaries do not matter, an inferred type holds every
// unambiguous value, and written rows load back the same.
func checkInput(t *testing.T, in input) {
	out, err := in.load(t)
	withBlocksOf(5, func() {
		if again, otherErr := in.load(t); (err == nil) != (otherErr == nil) || err == nil && again.write(CSV) != out.write(CSV) {
			t.Fatalf("small blocks give another result: %v, against %v", otherErr, err)
		}
	})
	if err != nil {
		if isOfZone := strings.Contains(err.Error(), "the clocks in"); strings.Contains(err.Error(), "does not fit") && in.columns == "" && !isOfZone {
			t.Fatalf("the inferred schema is too narrow: %v", err)
		}
		return
	}
	for _, format := range []Format{CSV, TSV, JSONLines, JSON} {
		text := out.write(format)
		back, err := input{format: format, text: text, columns: out.layout.Schema.String()}.load(t)
		if err != nil {
			t.Fatalf("%q does not load back: %v", text, err)
		}
		if format == CSV || format == TSV {
			checkInert(t, format, text, out.layout.Schema)
		}
		if back.values() != out.values() {
			t.Fatalf("%q loads back as %s; want %s", text, back.values(), out.values())
		}
	}
}

var (
	fuzzedFlags = []string{
		"", "decimal=,", "decimal=.", "date-format=dmy", "date-format=ymd", "date-format=%d%m%y", "timezone=Europe/Berlin",
		"null=-,", "header=none", "header=2", "quote=backslash", "quote=single", "quote=escaped", "delimiter=space", "encoding=shift_jis",
		"formulas=raw", "skip-lines=2,last", "skip-lines=none",
	}
	fuzzedColumns = []string{
		"", ab, strict, "a bool, b decimal(6,2), c timestamp(ms, UTC), d duration, e time, f binary, g uuid",
		"a float32, b date, l list<string>, s struct<x string, l list<date>>",
	}
)

func fuzzFormat(f *testing.F, format Format) {
	add := func(in input) {
		if isJSON := strings.HasPrefix(string(in.format), "json"); isJSON == (format == JSON) && len(in.text) < 1000 {
			f.Add(in.text, uint8(0), uint8(0))
			f.Add(in.text, uint8(len(in.text)), uint8(len(in.columns)))
		}
	}
	for _, c := range readable {
		add(c.input)
	}
	for _, c := range refused {
		add(c.input)
	}
	f.Fuzz(func(t *testing.T, text string, flags, columns uint8) {
		checkInput(t, input{format, text, fuzzedFlags[int(flags)%len(fuzzedFlags)], fuzzedColumns[int(columns)%len(fuzzedColumns)]})
	})
}

func FuzzCSV(f *testing.F)  { fuzzFormat(f, CSV) }
func FuzzJSON(f *testing.F) { fuzzFormat(f, JSON) }

func FuzzOptions(f *testing.F) {
	for _, format := range []string{"%d.%m.%Y %H:%M:%S.%f %z", "%a %b %e %y %I%p", "YYYYMMDD", "%F", "ymd"} {
		f.Add("date-format", format, "03.04.2026 10:00:00.5 +01")
	}
	f.Add("timezone", "+05:30", "2026-04-03 10:00")
	f.Add("encoding", "utf16", "x")
	f.Fuzz(func(t *testing.T, name, value, cell string) {
		checkInput(t, input{text: "a\n" + cell, flags: name + "=" + value})
	})
}

const (
	sampleCells = `<row r="2"><c r="B2" t="s"><v>0</v></c><c t="inlineStr"><is><t>b</t></is></c></row>` +
		`<row><c r="B3" s="1"><v>46115.5</v></c><c><f>1+1</f><v>19.989999999999998</v></c></row><row><c r="C4" t="e"><v>#N/A</v></c><c t="b"/></row>`
	sampleStrings = `<si><r><t>a_x000A_</t></r><r><t>"\</t></r><rPh><t>x</t></rPh></si>`
)

func workbook(cells, texts, numberFormat string) string {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	link := `<Relationship Id="%s" Type="r/%[1]s" Target="%s"/>`
	for name, text := range map[string]string{
		"_rels/.rels":            "<r>" + fmt.Sprintf(link, "officeDocument", "xl/book.xml") + "</r>",
		"xl/_rels/book.xml.rels": "<r>" + fmt.Sprintf(link, "worksheet", "/xl/1.xml") + fmt.Sprintf(link, "styles", "2.xml") + fmt.Sprintf(link, "sharedStrings", "3.xml") + "</r>",
		"xl/book.xml":            `<workbook><sheets><sheet name="s" r:id="worksheet"/></sheets></workbook>`,
		"xl/1.xml":               "<worksheet><sheetData>" + cells + "</sheetData></worksheet>",
		"xl/2.xml":               `<styleSheet><numFmts><numFmt numFmtId="200" formatCode="` + numberFormat + `"/></numFmts><cellXfs><xf/><xf numFmtId="200"/></cellXfs></styleSheet>`,
		"xl/3.xml":               "<sst>" + texts + "</sst>",
	} {
		part, _ := archive.CreateHeader(&zip.FileHeader{Name: name}) // a buffer does not fail
		_, _ = part.Write([]byte(text))
	}
	_ = archive.Close()
	return file.String()
}

func TestWorkbookCells(t *testing.T) {
	for numberFormat, want := range map[string]string{
		"[$-409]d mmm yyyy h:mm": `"2026-04-03T12:00:00"`, "[h]:mm": `"3984379200000ms"`, "0.0 &quot;days&quot;;[Red]0.0E+0": "46115.5",
		"#,##0.00 USD": "46115.5", "d/m/yy h:mm:ss.000": `"2026-04-03T12:00:00"`,
	} {
		out, err := input{format: XLSX, text: workbook(sampleCells, sampleStrings, numberFormat)}.load(t)
		if err != nil {
			t.Fatal(err)
		}
		if got, name := out.values(), out.layout.Schema.Fields[0].Name; got != "["+want+",19.99]" || name != "a\n\"\\" {
			t.Errorf("with %s, column %q and the next read as %s; want %s", numberFormat, name, got, want)
		}
	}
	manyRows := strings.Repeat(`<row><c><v>1</v></c></row>`, 300) // more rows than the sniffer samples
	for cells, want := range map[string]string{
		sampleCells + "<row>":                                          "not a whole xlsx workbook",
		sampleCells + `<row r="2"/>`:                                   `row "2" follows row 4`,
		sampleCells + `<row><c r="B5"><f>A1</f><v/></c></row>`:         "cell B5: its formula has no stored result",
		sampleCells + `<row><c r="B5" t="s"><v>1</v></c></row>`:        "text 1 is missing",
		sampleCells + manyRows + `<row><c r="D305"><v>1</v></c></row>`: "line 305: column 4 has no name",
	} {
		if _, err := (input{format: XLSX, text: workbook(cells, sampleStrings, "")}).load(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s fails with %v; want %q", cells[len(sampleCells):], err, want)
		}
	}
}

func FuzzWorkbook(f *testing.F) {
	for _, numberFormat := range []string{"", "yyyy-mm-dd", "h:mm", "[h]"} {
		f.Add(sampleCells, sampleStrings, numberFormat)
	}
	f.Fuzz(func(t *testing.T, cells, texts, numberFormat string) {
		checkInput(t, input{format: XLSX, text: workbook(cells, texts, numberFormat)})
	})
}
