package input

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/parquetio"
	"lakefs-mount/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// folderOf writes files, given by relative path, into a new folder.
func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func open(t *testing.T, in Input) *Reader {
	t.Helper()
	r, err := Open(t.Context(), []Input{in}, Options{ScratchDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func tableOf(columns string) Destination {
	return Destination{Layout: batch.NewLayout(must(schema.Parse(columns)))}
}

func feedAll(t *testing.T, r *Reader, dest Destination) (*batch.Batch, error) {
	all := dest.Layout.NewBatch()
	return all, r.Feed(t.Context(), dest, batchSink{add: func(b *batch.Batch) error { all.Append(b); return nil }})
}

func asJSON(layout *batch.Layout, rows *batch.Batch) string {
	var text []byte
	for w, i := textio.NewJSONRows(layout, rows), 0; i < rows.Rows; i++ {
		text = w.Next(text)
	}
	return string(text)
}

// load infers a schema and reads the rows under it.
func load(t *testing.T, r *Reader) (columns, rows string) {
	t.Helper()
	dest := Destination{Layout: batch.NewLayout(must(r.Infer(t.Context(), schema.Schema{})))}
	return dest.Layout.Schema.String(), asJSON(dest.Layout, must(feedAll(t, r, dest)))
}

func parquetOf(t *testing.T, columns, csv string) string {
	dest := tableOf(columns)
	rows := must(feedAll(t, open(t, Input{Reader: strings.NewReader(csv), Format: "csv"}), dest))
	var out bytes.Buffer
	w := parquetio.NewWriter(&out)
	if err := w.WriteRowGroup(int64(rows.Rows), must(parquetio.EncodeBatch(dest.Layout, rows))); err != nil {
		t.Fatal(err)
	}
	must(w.Close(dest.Layout.Schema))
	return out.String()
}

func TestEachFormatGivesTheSameRows(t *testing.T) {
	const csv, lines = "id,name\n1,Ada\n2,\n", `{"id":1,"name":"Ada"}` + "\n" + `{"id":2}` + "\n"
	parquet := parquetOf(t, "id int64, name string", csv)
	files := map[string]string{
		"a.csv": csv, "a.TXT": csv, "a.tab": strings.ReplaceAll(csv, ",", "\t"), "a.psv": strings.ReplaceAll(csv, ",", "|"),
		"a.ndjson": lines, "a.json": `[{"id":1,"name":"Ada"},{"id":2}]`, "a.pq": parquet, "no-extension": parquet,
	}
	dir := folderOf(t, files)
	for name := range files {
		r := open(t, Input{Dir: dir, Path: name})
		if columns, rows := load(t, r); columns != "id int64, name string" || rows != `{"id":1,"name":"Ada"}{"id":2,"name":null}` {
			t.Errorf("%s gives %s: %s", name, columns, rows)
		}
		if isParquet := files[name] == parquet; r.IsParquet() != isParquet || r.IsText() == isParquet {
			t.Errorf("%s: IsParquet is %t, and IsText %t", name, r.IsParquet(), r.IsText())
		}
	}
}

func TestAFolderIsReadInNameOrderWithItsPartitionValues(t *testing.T) {
	r := open(t, Input{Path: folderOf(t, map[string]string{
		"city=A%2FB/2.csv": "id\n2\n", "city=A%2FB/1.parquet": parquetOf(t, "id int32", "id\n1\n"),
		"city=__HIVE_DEFAULT_PARTITION__/3.jsonl": `{"id":3}`, "_SUCCESS": "", ".hidden.csv": "id\n9\n",
	})})
	columns, rows := load(t, r)
	if columns != "id int64, city string" || rows != `{"id":1,"city":"A/B"}{"id":2,"city":"A/B"}{"id":3,"city":null}` {
		t.Errorf("got %s: %s", columns, rows)
	}
	if err := r.ErrorAt(1, "", io.EOF); !strings.HasSuffix(err.Error(), "2.csv: row 1: EOF") {
		t.Errorf("the second row is located at %v", err)
	}
}

func TestOpenRefusesWhatItCannotReadWhole(t *testing.T) {
	dir := folderOf(t, map[string]string{
		"delta/_delta_log/0.json": "{}", "iceberg/metadata/v1.metadata.json": "{}", "mixed/a.csv": "a\n1\n", "mixed/README.txt": "hello", "empty/_SUCCESS": "",
	})
	for path, want := range map[string]string{
		"delta": "Delta Lake table", "iceberg": "table of Iceberg",
		"mixed": "README.txt: its format cannot be told", "empty": "no data files", "absent": "no such file",
	} {
		if _, err := Open(t.Context(), []Input{{Dir: dir, Path: path}}, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", path, err, want)
		}
	}
}

func TestANeededFieldMustBeInSomeRow(t *testing.T) {
	dest := tableOf("id int64, at struct<x int64, y int64>")
	dest.Needed = func(*schema.Field) bool { return true }
	for _, c := range []struct{ format, text, missing string }{
		{"jsonl", `{"id":1,"at":{"x":1}} {"at":{"y":2}}`, ""},
		{"jsonl", `{"id":1,"at":null}`, ""},
		{"jsonl", `{"id":1,"at":{"x":1}}`, `"at.y"`},
		{"jsonl", `{"id":1}`, `"at"`},
		{"csv", "id,at\n1,\n", ""},
		{"csv", "id\n1\n", `"at"`},
		{"csv", "id\n", ""},
	} {
		_, err := feedAll(t, open(t, Input{Reader: strings.NewReader(c.text), Format: c.format}), dest)
		if (err == nil) != (c.missing == "") || err != nil && !strings.Contains(err.Error(), c.missing) {
			t.Errorf("%q gives %v, want an error only for %s", c.text, err, c.missing)
		}
	}
}

func TestOnlyParquetOfOneSchemaIsPlain(t *testing.T) {
	narrow, wide := parquetOf(t, "id int32", "id\n1\n"), parquetOf(t, "id int64", "id\n1\n")
	for _, c := range []struct {
		name, second string
		want         bool
	}{{"b.parquet", narrow, true}, {"b.parquet", wide, false}, {"b.csv", "id\n1\n", false}} {
		r := open(t, Input{Path: folderOf(t, map[string]string{"a.parquet": narrow, c.name: c.second})})
		if fields, ok := r.PlainParquetColumns(t.Context()); ok != c.want || ok && len(fields) != 1 {
			t.Errorf("with %s: %v, %t", c.name, fields, ok)
		}
	}
}

func TestPreviewStopsEarly(t *testing.T) {
	r := open(t, Input{Path: folderOf(t, map[string]string{"1.csv": "id\n1\n2\n3\n", "2.csv": "id\nbad\n"})})
	layout, rows, err := r.Preview(t.Context(), tableOf("id int64, name string"), 2)
	if err != nil || asJSON(layout, rows) != `{"id":1,"name":null}{"id":2,"name":null}` {
		t.Errorf("got %v, %v", rows, err)
	}
}

func TestValidatorFailsAtTheFirstCompleteBadRecord(t *testing.T) {
	const text = "id,name\n1,Ada\n2,Bob\nx,Eve\n"
	v := open(t, Input{Path: "a.csv", Dir: folderOf(t, map[string]string{"a.csv": text})}).NewValidator(tableOf("id int64, name string"),
		func() textio.RowCheck { return func(*batch.Batch, []bool) error { return nil } })
	defer v.Close()
	if err := v.Check(t.Context(), int64(len(text)-1)); err != nil || !v.EndsMidLine() {
		t.Fatalf("before the last line ends: %v, %t", err, v.EndsMidLine())
	}
	if err := v.Check(t.Context(), int64(len(text))); err == nil || !strings.HasPrefix(err.Error(), `a.csv: row 3, column "id"`) {
		t.Errorf("after it: %v", err)
	}
}
