package parquetio

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/schema"
)

type row struct {
	ID   int64    `parquet:"id"`
	Name *string  `parquet:"name,optional"`
	Tags []string `parquet:"tags,list"`
	At   *point   `parquet:"at,optional"`
}

type point struct {
	X float64 `parquet:"x"`
	Y bool    `parquet:"y"`
}

const rowColumns = "id int64 not null, name string, tags list<string not null> not null, at struct<x float64 not null, y bool not null>"

func sampleRows(n int) (rows []row, jsonLines string) {
	var text strings.Builder
	for i := range n {
		r, name, at := row{ID: int64(i), Tags: []string{}}, "null", "null"
		if i%3 > 0 {
			r.Name, name = new(fmt.Sprint("name", i%7)), fmt.Sprintf(`"name%d"`, i%7)
			r.At, at = &point{float64(i), i%2 == 0}, fmt.Sprintf(`{"x":%d,"y":%t}`, i, i%2 == 0)
		}
		for tag := range i % 4 {
			r.Tags = append(r.Tags, fmt.Sprint(i, "-", tag))
		}
		tags := strings.ReplaceAll(fmt.Sprintf("%q", r.Tags), " ", ",")
		fmt.Fprintf(&text, `{"id":%d,"name":%s,"tags":%s,"at":%s}`+"\n", i, name, tags, at)
		rows = append(rows, r)
	}
	return rows, text.String()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parseRows(columns, jsonLines string) (*batch.Layout, *batch.Batch) {
	layout := batch.NewLayout(must(schema.Parse(columns)))
	rows, text := layout.NewBatch(), io.NewSectionReader(strings.NewReader(jsonLines), 0, int64(len(jsonLines)))
	file := must(textio.Open(textio.Input{Bytes: text, Format: textio.JSONLines, Options: new(textio.Options)}))
	return layout, must(rows, file.Read(textio.Destination{Layout: layout}, func(b *batch.Batch) error { rows.Append(b); return nil }))
}

func encodeAll(layout *batch.Layout, rows *batch.Batch) (chunks []*Chunk) {
	for i := range rows.Columns {
		chunks = append(chunks, must(Encode(&layout.Leaves[i], &rows.Columns[i])))
	}
	return chunks
}

func writeFile(t testing.TB, s schema.Schema, rows int, chunks []*Chunk) (data []byte, checksum uint64) {
	t.Helper()
	var out bytes.Buffer
	w := NewWriter(&out)
	if err := w.WriteRowGroup(int64(rows), chunks); err != nil {
		t.Fatal(err)
	}
	checksum = must(w.Close(s))
	return out.Bytes(), checksum
}

func scanAsJSON(data []byte) (string, error) {
	f, err := Open(bytes.NewReader(data), int64(len(data)))
	var out []byte
	for i := 0; err == nil && i < f.NumRowGroups(); i++ {
		// Only whole groups are known to be consistent, so format them afterwards.
		all := f.layout.NewBatch()
		if err = f.RowGroup(i).Scan(os.TempDir(), func(b *batch.Batch) error { all.Append(b); return nil }); err == nil {
			rows := textio.NewJSONRows(f.layout, all)
			for range all.Rows {
				out = append(rows.Next(out), '\n')
			}
		}
	}
	return string(out), err
}

func checkWithParquetGo(t *testing.T, data []byte, want []row) {
	t.Helper()
	if got, err := parquet.Read[row](bytes.NewReader(data), int64(len(data))); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("parquet-go reads %d rows that differ, %v", len(got), err)
	}
}

func TestAnotherReaderAgreesWithOurs(t *testing.T) {
	want, text := sampleRows(2*pageRows + 5)
	layout, rows := parseRows(rowColumns, text)
	data, _ := writeFile(t, layout.Schema, rows.Rows, encodeAll(layout, rows))
	checkWithParquetGo(t, data, want)
	if got, err := scanAsJSON(data); err != nil || got != text {
		t.Errorf("the rows read back differently: %v", err)
	}
}

func otherWritersFiles(t *testing.T, rows []row) (files [][]byte) {
	t.Helper()
	for _, options := range [][]parquet.WriterOption{
		{parquet.DataPageVersion(1), parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.RLEDictionary)},
		{parquet.DataPageVersion(2), parquet.DefaultEncodingFor(parquet.Int64, &parquet.DeltaBinaryPacked)},
		{parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.DeltaByteArray), parquet.MaxRowsPerRowGroup(20)},
		{parquet.Compression(&parquet.Snappy), parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain)},
		{parquet.Compression(&parquet.Zstd)}, {parquet.Compression(&parquet.Gzip)}, {parquet.Compression(&parquet.Lz4Raw)},
	} {
		var out bytes.Buffer
		if err := parquet.Write(&out, rows, append(options, parquet.PageBufferSize(100))...); err != nil {
			t.Fatal(err)
		}
		files = append(files, out.Bytes())
	}
	return files
}

func TestReadingAnotherWriter(t *testing.T) {
	rows, want := sampleRows(500)
	for i, data := range otherWritersFiles(t, rows) {
		if got, err := scanAsJSON(data); err != nil || got != want {
			t.Errorf("file %d reads differently: %v", i, err)
		}
	}
}

func TestAScanOverItsBudgetGivesTheSameRows(t *testing.T) {
	defer func(usual int) { scanBudgetBytes = usual }(scanBudgetBytes)
	rows, want := sampleRows(500)
	for _, scanBudgetBytes = range []int{10, 2000, 20_000} {
		for i, data := range otherWritersFiles(t, rows) {
			if got, err := scanAsJSON(data); err != nil || got != want {
				t.Errorf("with a budget of %d, file %d reads differently: %v", scanBudgetBytes, i, err)
			}
		}
	}
}

// withoutPageChecksums hides each page's CRC field, so that damage reaches the decoders.
func withoutPageChecksums(t *testing.T, data []byte) []byte {
	t.Helper()
	f := must(Open(bytes.NewReader(data), int64(len(data))))
	var out bytes.Buffer
	w := NewWriter(&out)
	for g := range f.NumRowGroups() {
		var chunks []*Chunk
		for leaf := range f.physical {
			r, chunk := f.RowGroup(g).newPageReader(leaf), &Chunk{Outline: Outline{*f.chunk(g, leaf)}}
			for r.left() > 0 {
				var header format.PageHeader
				body := must(r.readPage(&header))
				header.CRC = 0
				chunk.data = append(append(chunk.data, must(encodeThrift(&header))...), body...)
			}
			chunk.meta.TotalCompressedSize, chunk.meta.DataPageOffset, chunk.meta.DictionaryPageOffset = int64(len(chunk.data)), 0, 0
			chunks = append(chunks, chunk)
		}
		if err := w.WriteRowGroup(f.RowGroup(g).Rows(), chunks); err != nil {
			t.Fatal(err)
		}
	}
	must(w.Close(f.Schema()))
	return out.Bytes()
}

func TestDamageIsAnErrorOrStillConsistent(t *testing.T) {
	rows, want := sampleRows(40)
	rng := rand.New(rand.NewPCG(1, 2))
	for _, original := range otherWritersFiles(t, rows) {
		original = withoutPageChecksums(t, original)
		if got, err := scanAsJSON(original); err != nil || got != want {
			t.Fatalf("the undamaged file reads differently: %v", err)
		}
		refused := 0
		for range 500 {
			data := bytes.Clone(original)
			for range 1 + rng.IntN(3) {
				data[rng.IntN(len(data))] ^= byte(1 + rng.IntN(255))
			}
			// scanAsJSON would panic on rows whose columns disagree.
			if _, err := scanAsJSON(data); err != nil {
				refused++
			}
		}
		if refused < 250 {
			t.Errorf("only %d of 500 damaged files were refused", refused)
		}
	}
}

func TestEveryFlipInAStoredFileIsFound(t *testing.T) {
	_, text := sampleRows(12)
	layout, rows := parseRows(rowColumns, text)
	data, checksum := writeFile(t, layout.Schema, rows.Rows, encodeAll(layout, rows))
	verify := func() error {
		f, err := OpenStored(bytes.NewReader(data), int64(len(data)), checksum)
		if err != nil {
			return err
		}
		return f.Verify()
	}
	if err := verify(); err != nil {
		t.Fatal(err)
	}
	for i := range data {
		data[i] ^= 4
		if err := verify(); !errors.Is(err, ErrInvalid) {
			t.Errorf("a flip at byte %d gives %v", i, err)
		}
		data[i] ^= 4
	}
}

func TestARowMayCrossPages(t *testing.T) {
	const text = `{"l":[1,2,3,4,5]}` + "\n" + `{"l":[]}` + "\n" + `{"l":[6]}` + "\n" + `{"l":[7,8,9]}` + "\n"
	layout, rows := parseRows("l list<int32 not null> not null", text)
	for entriesPerPage := 1; entriesPerPage <= 10; entriesPerPage++ {
		e := encoder{kind: format.Int32, codec: format.Snappy}
		for rest := rows.Columns[0]; len(rest.Def) > 0; {
			page, n := rest, min(entriesPerPage, len(rest.Def))
			size := 4 * batch.Count(rest.Def[:n], rest.MaxDef)
			page.Def, page.Rep, page.Data = rest.Def[:n], rest.Rep[:n], rest.Data[:size]
			rest.Def, rest.Rep, rest.Data = rest.Def[n:], rest.Rep[n:], rest.Data[size:]
			if err := e.writePlain(&layout.Leaves[0], &page, page.Data); err != nil {
				t.Fatal(err)
			}
		}
		chunk := encodeAll(layout, rows)[0]
		chunk.data, chunk.meta.TotalCompressedSize = e.out, int64(len(e.out))
		data, _ := writeFile(t, layout.Schema, rows.Rows, []*Chunk{chunk})
		if got, err := scanAsJSON(data); err != nil || got != text {
			t.Errorf("with %d entries in a page: %s, %v", entriesPerPage, got, err)
		}
		for mask := 1; mask < 1<<rows.Rows; mask++ {
			checkFiltered(t, must(RowGroupOf(layout, int64(rows.Rows), []*Chunk{chunk})), text, func(row int) bool { return mask>>row&1 == 1 })
		}
	}
}

func TestFieldsThatDisagreeAreRefused(t *testing.T) {
	const columns = "l list<struct<a int, b int>>"
	layout, rows := parseRows(columns, `{"l":[{},{}]}`+"\n"+`{"l":[{}]}`)
	_, other := parseRows(columns, `{"l":[{}]}`+"\n"+`{"l":[{},{}]}`)
	rows.Columns[1] = other.Columns[1]
	data, _ := writeFile(t, layout.Schema, rows.Rows, encodeAll(layout, rows))
	if _, err := scanAsJSON(data); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), "disagree") {
		t.Errorf("got %v", err)
	}
}

func TestAnEmptyStreamIsNotTheEndOfAColumn(t *testing.T) {
	layout, rows := parseRows("n int", `{"n":1}`)
	var emptyGzip bytes.Buffer
	if err := gzip.NewWriter(&emptyGzip).Close(); err != nil {
		t.Fatal(err)
	}
	for _, body := range [][]byte{nil, emptyGzip.Bytes()} {
		chunk := encodeAll(layout, rows)[0]
		var header format.PageHeader
		must(decodeThrift(chunk.data, &header))
		header.CompressedPageSize, header.CRC = int32(len(body)), 0
		chunk.data = append(must(encodeThrift(&header)), body...)
		chunk.meta.Codec, chunk.meta.TotalCompressedSize = format.Gzip, int64(len(chunk.data))
		data, _ := writeFile(t, layout.Schema, rows.Rows, []*Chunk{chunk})
		if got, err := scanAsJSON(data); !errors.Is(err, ErrInvalid) {
			t.Errorf("a page of %d bytes reads as %q, %v", len(body), got, err)
		}
	}
}

func TestACopyKeepsTheBytesButNotTheStatistics(t *testing.T) {
	layout, rows := parseRows("s string", strings.Repeat(`{"s":"m"}`+"\n"+`{"s":"c"}`+"\n{}\n", 10))
	chunks := encodeAll(layout, rows)
	chunks[0].meta.Statistics = format.Statistics{MinValue: []byte("x"), MaxValue: []byte("z")}
	data, _ := writeFile(t, layout.Schema, rows.Rows, chunks)

	g := must(Open(bytes.NewReader(data), int64(len(data)))).RowGroup(0)
	if err := g.Load(); err != nil {
		t.Fatal(err)
	}
	copied := must(g.CopyChunk(0))
	want := format.Statistics{MinValue: []byte("c"), MaxValue: []byte("m"), NullCount: 10, IsMinValueExact: thrift.New(true), IsMaxValueExact: thrift.New(true)}
	if !bytes.Equal(copied.data, chunks[0].data) || !reflect.DeepEqual(copied.meta.Statistics, want) {
		t.Errorf("the copied chunk has %+v", copied.meta)
	}
}

func TestMetadataCannotClaimMoreThanItHolds(t *testing.T) {
	for name, data := range map[string][]byte{
		"a list of two billion structs": {0x29, 0xfc, 0xff, 0xff, 0xff, 0xff, 0x07, 0x00},
		"structs nested without end":    bytes.Repeat([]byte{0xfc}, 1<<20),
	} {
		if _, err := decodeThrift(data, new(format.FileMetaData)); err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestOnlyAnInputLosesItsFieldIDs(t *testing.T) {
	s := must(schema.Parse("a int64, l list<struct<x string>>, m map<string, duration>"))
	var next int32
	var number func([]schema.Field)
	number = func(fields []schema.Field) {
		for i := range fields {
			next += 3
			fields[i].ID = next
			number(fields[i].Type.Fields)
		}
	}
	unnumbered := must(schema.Parse(s.String()))
	number(s.Fields)
	var out bytes.Buffer
	checksum := must(NewWriter(&out).Close(s))
	data, size := bytes.NewReader(out.Bytes()), int64(out.Len())
	if got := must(OpenStored(data, size, checksum)).Schema(); !reflect.DeepEqual(got, s) {
		t.Errorf("the stored file has the schema %s", must(got.MarshalJSON()))
	}
	if got := must(Open(data, size)).Schema(); !reflect.DeepEqual(got, unnumbered) {
		t.Errorf("the input has the schema %s", must(got.MarshalJSON()))
	}
}
