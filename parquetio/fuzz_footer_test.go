package parquetio

import (
	"bytes"
	"testing"

	"github.com/parquet-go/parquet-go"
)

func ownSample(columns, jsonLines string) []byte {
	layout, rows := parseRows(columns, jsonLines)
	var out bytes.Buffer
	w := NewWriter(&out)
	err := w.WriteRowGroup(int64(rows.Rows), encodeAll(layout, rows))
	layout.Schema.Fields[0].Masked = true
	must(w.Close(must(layout.Schema, err)))
	return out.Bytes()
}

func otherSample[Row any](rows []Row, options ...parquet.WriterOption) []byte {
	var out bytes.Buffer
	return must(&out, parquet.Write(&out, rows, options...)).Bytes()
}

// FuzzFooter puts any footer after the pages of a sound file.
func FuzzFooter(f *testing.F) {
	type legacy struct {
		Numbers []int32
		Points  []point
	}
	rows, _ := sampleRows(5)
	files := [][]byte{
		ownSample("n uint8, d decimal(20,2), t time(ms)", `{"n":1,"d":1.5,"t":"12:00"}`+"\n{}"),
		ownSample("n int64, at timestamp(ns, Asia/Tokyo), took duration(s)", `{"at":"2026-03-01T00:00:00Z","took":"1s"}`),
		ownSample("m map<string, list<float16>>, s struct<u uuid, b binary(2), d date>", `{"m":{"a":[1,null]},"s":{"b":"ab"}}`),
		otherSample(rows, parquet.MaxRowsPerRowGroup(3), parquet.Compression(&parquet.Snappy)),
		otherSample([]legacy{{[]int32{1, 2}, []point{{}}}, {}}, parquet.Compression(&parquet.Zstd)),
	}
	var bodies [][]byte
	for i, data := range files {
		start := must(Open(bytes.NewReader(data), int64(len(data)))).footerStart
		bodies = append(bodies, data[:start])
		f.Add(uint8(i), data[start:len(data)-trailerBytes])
	}
	f.Fuzz(func(t *testing.T, which uint8, footer []byte) {
		i := int(which) % len(files)
		data := withFooter(bodies[i], footer)
		if err := checkFile(t, data, 32<<20+1000*len(footer), which); err != nil && bytes.Equal(data, files[i]) {
			t.Fatal(err)
		}
	})
}
