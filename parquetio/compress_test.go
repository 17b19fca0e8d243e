package parquetio

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

func TestPagesThatBarelyShrinkAreStoredAsTheyAre(t *testing.T) {
	type pair struct {
		Random string `parquet:"random,plain"`
		Wordy  string `parquet:"wordy,plain"`
	}
	rng := rand.New(rand.NewPCG(1, 2))
	want, text := make([]pair, 20_000), new(strings.Builder)
	for i := range want {
		want[i] = pair{fmt.Sprintf("%016x%016x%016x", rng.Uint64(), rng.Uint64(), rng.Uint64()), fmt.Sprint("the same words again ", i)}
		fmt.Fprintf(text, `{"random":%q,"wordy":%q}`+"\n", want[i].Random, want[i].Wordy)
	}
	layout, rows := parseRows("random string not null, wordy string not null", text.String())

	var input bytes.Buffer
	must(0, parquet.Write(&input, want, parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1)))
	g := must(Open(bytes.NewReader(input.Bytes()), int64(input.Len()))).RowGroup(0)
	if must(0, g.Load()); !g.CopyDecompresses(0) || g.CopyDecompresses(1) {
		t.Fatalf("of the input's chunks, the random one expands: %t, and the wordy one: %t", g.CopyDecompresses(0), g.CopyDecompresses(1))
	}
	for way, chunks := range map[string][]*Chunk{"encoded": encodeAll(layout, rows), "copied": {must(g.CopyChunk(0)), must(g.CopyChunk(1))}} {
		random, wordy := chunks[0].meta, chunks[1].meta
		if random.TotalCompressedSize < random.TotalUncompressedSize || wordy.TotalCompressedSize > wordy.TotalUncompressedSize/2 {
			t.Errorf("%s: the random column takes %d of %d bytes, and the wordy one %d of %d", way,
				random.TotalCompressedSize, random.TotalUncompressedSize, wordy.TotalCompressedSize, wordy.TotalUncompressedSize)
		}
		data, _ := writeFile(t, layout.Schema, rows.Rows, chunks)
		got, err := parquet.Read[pair](bytes.NewReader(data), int64(len(data)))
		if ours, ourErr := scanAsJSON(data); err != nil || ourErr != nil || !slices.Equal(got, want) || ours != text.String() {
			t.Errorf("%s: the rows read back differently: %v, %v", way, err, ourErr)
		}
	}
}

func TestAFooterThatUnderstatesAChunkDoesNotMakeItExpand(t *testing.T) {
	var text strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&text, `{"v":"%s%d"}`+"\n", strings.Repeat("word ", 100), i)
	}
	layout, rows := parseRows("v string", text.String())
	chunks := encodeAll(layout, rows)
	chunks[0].meta.TotalUncompressedSize = chunks[0].meta.TotalCompressedSize + 1
	data, _ := writeFile(t, layout.Schema, rows.Rows, chunks)
	g := must(Open(bytes.NewReader(data), int64(len(data)))).RowGroup(0)
	if must(0, g.Load()); !g.CopyDecompresses(0) {
		t.Fatal("the footer does not mislead")
	}
	if copied := must(g.CopyChunk(0)); !bytes.Equal(copied.data, chunks[0].data) {
		t.Errorf("a chunk of %d bytes became one of %d", len(chunks[0].data), len(copied.data))
	}
}
