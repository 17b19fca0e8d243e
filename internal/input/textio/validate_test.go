package textio

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// validate feeds a file to a Validator in pieces of a given size. It returns the bytes fed up to the error, and the rows read.
func (in input) validate(t testing.TB, table schema.Schema, size int) (fed, rows int, err error) {
	t.Helper()
	options, err := in.options()
	if err != nil {
		t.Fatal(err)
	}
	source := Input{Format: cmp.Or(in.format, CSV), Options: options, Known: table}
	a := NewValidator(source, Destination{Layout: batch.NewLayout(table)}, func() RowCheck {
		rows = 0
		return func(b *batch.Batch, _ []bool) error {
			rows += b.Rows
			return nil
		}
	})
	defer a.Close()
	for piece := range slices.Chunk([]byte(in.text), size) {
		fed += len(piece)
		if err := a.Feed(bytes.NewReader(piece)); err != nil {
			return fed, rows, err
		}
	}
	return fed, rows, nil
}

// checkValidator asserts what holds for any text: if the whole file is readable, no prefix of it is refused.
func checkValidator(t *testing.T, in input) (isReadable bool) {
	out, err := in.load(t)
	if err == nil && in.columns == "" {
		in.columns = out.layout.Schema.String()
		_, err = in.load(t)
	}
	if err != nil {
		return false
	}
	for _, size := range []int{1 + len(in.text)/500, 7 + len(in.text)/100, 1 + len(in.text)} {
		if fed, _, err := in.validate(t, out.layout.Schema, size); err != nil && !errors.Is(err, ErrCannotValidate) {
			t.Errorf("%.200q as %s is refused after %d bytes: %v", in.text, in.columns, fed, err)
		}
	}
	return true
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // a buffer does not fail
	_ = w.Close()
	return packed.String()
}

func zstdOf(text string) string {
	encoder, _ := zstd.NewWriter(nil) // it has no options to get wrong
	return string(encoder.EncodeAll([]byte(text), nil))
}

const sales = "id int32 not null, name string, price decimal(6,3), day date"

var manyRows = "id,name\n" + strings.Repeat("1234,\"a, \"\"b\"\"\nc\"\n", 10_000)

func TestValidatorAcceptsEveryPrefixOfAReadableFile(t *testing.T) {
	for _, c := range readable {
		checkValidator(t, c.input)
	}
	for _, text := range []string{
		"Sales\n2026\n\nid,name\n1,a\n",
		"Price\nDraft\n\nid,price\n1,2\n",
		"Exported by,Ada\nRows,2\n\nid,name,price\n1,a,2\n",
		"Sales, by month\n2026, March\nid;name\n1;a\n",
		"name,Q1 report\nowner,Ada\n\nid,name,price\n1,a,2\n",
		"# id,name\n# more notes\nid,name\n1,a\n",
		"id;price\n1.234;1,234\n2.000;2,5\n1.000,0;1\n",
		"id;price;day\n1;1,234;03/04/2026\n2;2,5;13/04/2026\n",
		"id,name\n'1',a\n2,'b,c'\n",
		"id,name\n1,\"a\\\"b\"\n2,\"c\\\",d\"\n",
		"id,price\n1,+5\n2,+5.2\n3,#DIV/0!\n",
		"id,name\n1,café\n2,😀\n",
		gzipped(manyRows[:1000]) + gzipped("") + gzipped(manyRows[1000:]),
		zstdOf(manyRows),
		manyRows,
	} {
		if in := (input{text: text, columns: sales}); !checkValidator(t, in) {
			_, err := in.load(t)
			t.Errorf("%.200q is no example: %v", text, err)
		}
	}
}

func TestValidatorRefusesTheBytesThatCompleteAnError(t *testing.T) {
	objects := strings.Repeat(`{"id": 1}`+"\n", 20_000)
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{CSV, "id\nten\n", `row 1, column "id": the value "ten"`},
		{CSV, "id\n007\n", `row 1, column "id": the value "007"`},
		{JSONLines, `{"id": 1.23457E+14}` + "\n", "rounded"},
		{CSV, "id,name,colour\n", `no column "colour"`},
		{CSV, "key,colour\n1,red\n", `no column "key"`},
		{CSV, "colour\n1\n", `no column "colour"`},
		{CSV, "user_name\nAda\n", `no column "user_name"`},
		{CSV, "name,colour\nAda,red\n", `no column "colour"`},
		{CSV, "1,Ada\n2,Ben\n", "looks like a row"},
		{CSV, "name,price\n", `"id" is "not null"`},
		{CSV, "Title\n\nid;name\n1;Zo\u00eb\n;Ben\n", `row 2, column "id": the value is null`},
		{CSV, "id,name\n1,Zoë\n2,Zo\xeb\n", `line 3: "`},
		{CSV, manyRows + "1,Zo\xeb\n", `line 20002: "`},
		{CSV, "\xff\xfei\x00d\x00\n\x00x\x00\n\x00", `the value "x"`},
		{CSV, "id,day\n1,03/04/2026\n2,13/13/2026\n", `row 2, column "day"`},
		{CSV, "id,name\n1,a\n2,b,c\n", "line 3: it has 3 values"},
		{TSV, "id\tname\r\n1\ta\r\nx\tb\r\n", `row 2, column "id"`},
		{CSV, manyRows + "x,y\n", `row 10001, column "id"`},
		{CSV, gzipped(manyRows + "x,y\n"), `row 10001, column "id"`},
		{CSV, zstdOf(manyRows + "x,y\n"), `row 10001, column "id"`},
		{JSONLines, objects + `{"id": "x"}`, `row 20001, column "id"`},
		{JSONLines, objects + `{"id": 1` + "\n{}\n", "line 20001: it is not valid JSON"},
		{JSON, `{"u1": {"name": "a"}, "u2": {"name": "b"}}`, `keyed by "u1", "u2"`},
		{JSON, `[{"id": 1}, {"id": 2, "colour": 3}`, `row 2: the table has no column "colour"`},
	} {
		in := input{format: c.format, text: c.text, columns: sales}
		if _, err := in.load(t); err == nil {
			t.Errorf("%.80q is no example", c.text)
		}
		for _, size := range []int{1 + len(c.text)/1000, len(c.text)} {
			if _, _, err := in.validate(t, mustParse(t, sales), size); !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("%.80q in pieces of %d gives %v; want %q", c.text, size, err, c.want)
			}
		}
	}
}

// Scanning the record again for each of its pieces would take quadratic time.
func TestALongRecordInSmallPiecesIsRead(t *testing.T) {
	in := input{text: "id,name\n1,\"" + strings.Repeat("a\"\"\n", 1<<17) + "\"\n" + strings.Repeat("2,b\n", 1<<16)}
	if _, rows, err := in.validate(t, mustParse(t, sales), 64); rows != 1+1<<16 || err != nil {
		t.Errorf("%d rows were read, and then %v", rows, err)
	}
}

func FuzzValidator(f *testing.F) {
	for _, c := range readable {
		if len(c.text) < 1000 {
			f.Add(c.text, strings.HasPrefix(string(c.format), "json"), uint8(len(c.text)), uint8(len(c.columns)))
		}
	}
	f.Fuzz(func(t *testing.T, text string, isJSON bool, flags, columns uint8) {
		in := input{CSV, text, fuzzedFlags[int(flags)%len(fuzzedFlags)], fuzzedColumns[int(columns)%len(fuzzedColumns)]}
		if isJSON {
			in.format = JSON
		}
		// Lines that look like a table cannot be recognised as titles until a header follows them.
		if out, _ := in.load(t); !strings.Contains(out.notices, "has its header in line") {
			checkValidator(t, in)
		}
	})
}
