package parquetio

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/internal/column/batch"
)

// keepRows rewrites every leaf, unconverted, with only the rows in keep.
func keepRows(g *RowGroup, keep []batch.Span) ([]*Chunk, error) {
	specs := make([]ChunkSpec, g.file.NumLeaves())
	for leaf := range specs {
		specs[leaf] = ChunkSpec{Source: leaf, Leaf: &g.file.layout.Leaves[leaf]}
	}
	return g.Rewrite(specs, append([]batch.Span{}, keep...))
}

// checkFiltered expects the kept rows, from a scan too, with the statistics that encoding only those rows gives. It returns their file.
func checkFiltered(t *testing.T, g *RowGroup, jsonLines string, keeps func(row int) bool) []byte {
	t.Helper()
	var keep []batch.Span
	var want strings.Builder
	for row, line := range slices.Collect(strings.Lines(jsonLines)) {
		if !keeps(row) {
			continue
		}
		if want.WriteString(line); len(keep) > 0 && keep[len(keep)-1].End == uint32(row) {
			keep[len(keep)-1].End++
		} else {
			keep = append(keep, batch.Span{Start: uint32(row), End: uint32(row) + 1})
		}
	}
	layout, rows := parseRows(g.file.Schema().String(), want.String())
	chunks := must(keepRows(g, keep))
	data, _ := writeFile(t, layout.Schema, rows.Rows, chunks)
	if got, err := scanAsJSON(data); err != nil || got != want.String() {
		t.Fatalf("keeping %v gives %.200s, %v", keep, got, err)
	}
	leaves := make([]int, len(layout.Leaves))
	for leaf := range leaves {
		leaves[leaf] = leaf
	}
	scanner, scanned := must(g.NewScanner(t.TempDir(), leaves, keep)), layout.NewBatch()
	defer scanner.Close()
	for b := must(scanner.Next()); b != nil; b = must(scanner.Next()) {
		scanned.Append(b)
	}
	again, _ := writeFile(t, layout.Schema, scanned.Rows, encodeAll(layout, scanned))
	if got, err := scanAsJSON(again); err != nil || got != want.String() {
		t.Fatalf("scanning %v gives %.200s, %v", keep, got, err)
	}
	for i, fresh := range encodeAll(layout, rows) {
		got, want := chunks[i].meta.Statistics, fresh.meta.Statistics
		if got.NullCount != want.NullCount || !bytes.Equal(got.MinValue, want.MinValue) || !bytes.Equal(got.MaxValue, want.MaxValue) {
			t.Errorf("%s has the statistics %+v; want %+v", layout.Leaves[i].Name(), got, want)
		}
	}
	return data
}

func TestFilteringRows(t *testing.T) {
	all, text := sampleRows(2*pageRows + 5)
	layout, rows := parseRows(rowColumns, text)
	groups := []*RowGroup{must(RowGroupOf(layout, int64(rows.Rows), encodeAll(layout, rows)))}
	var out bytes.Buffer
	err := parquet.Write(&out, all, parquet.Compression(&parquet.Zstd), parquet.DataPageVersion(2),
		parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.RLEDictionary), parquet.DictionaryMaxBytes(100<<10))
	if err != nil {
		t.Fatal(err)
	}
	other := must(Open(bytes.NewReader(out.Bytes()), int64(out.Len())))
	if tags := other.chunk(0, 2); !slices.Contains(tags.Encoding, format.Plain) || !slices.Contains(tags.Encoding, format.RLEDictionary) {
		t.Fatalf("the sample has no dictionary that falls back: %v", tags.Encoding)
	}

	rng := rand.New(rand.NewPCG(1, 2))
	choices := []func(int) bool{
		func(int) bool { return rng.IntN(1000) == 0 },
		func(int) bool { return rng.IntN(100) > 0 },
		func(row int) bool { return row%300 == 0 }, // only nulls and empty lists
		func(row int) bool { return row == len(all)-1 },
	}
	if testing.Short() { // the rest run without the race detector
		choices = choices[:1]
	}
	for _, g := range append(groups, other.RowGroup(0)) {
		for _, keeps := range choices {
			var want []row
			data := checkFiltered(t, g, text, func(i int) (kept bool) {
				if kept = keeps(i); kept {
					want = append(want, all[i])
				}
				return kept
			})
			checkWithParquetGo(t, data, want)
		}
	}
}

func TestFilteringLeavesNoTraceInADictionary(t *testing.T) {
	text := `{"v":"secret"}` + "\n" + strings.Repeat(`{"v":"kept"}`+"\n", 9)
	layout, rows := parseRows("v string", text)
	chunks := encodeAll(layout, rows)
	data := checkFiltered(t, must(RowGroupOf(layout, 10, chunks)), text, func(row int) bool { return row > 0 })
	if chunks[0].meta.DataPageOffset == 0 || !bytes.Contains(chunks[0].data, []byte("secret")) || bytes.Contains(data, []byte("secret")) {
		t.Errorf("the dictionary %q became %q", chunks[0].data, data)
	}
}
