package parquetio

import (
	"bytes"
	"testing"

	"lakefs-mount/internal/column/batch"
)

// benchmarkRows returns a row group's worth of flat and nested columns, with and without dictionaries.
func benchmarkRows(b *testing.B) (*batch.Layout, *batch.Batch) {
	_, text := sampleRows(100_000)
	layout, rows := parseRows(rowColumns, text)
	b.SetBytes(int64(rows.Bytes()))
	b.ReportAllocs()
	return layout, rows
}

func BenchmarkEncodeRowGroup(b *testing.B) {
	layout, rows := benchmarkRows(b)
	for b.Loop() {
		Recycle(must(EncodeBatch(layout, rows)))
	}
}

func BenchmarkDecodePages(b *testing.B) {
	layout, rows := benchmarkRows(b)
	data, _ := writeFile(b, layout.Schema, rows.Rows, encodeAll(layout, rows))
	f := must(Open(bytes.NewReader(data), int64(len(data))))
	for b.Loop() {
		g := f.RowGroup(0)
		for leaf := range f.NumLeaves() {
			must(0, g.Pages(leaf, func(*batch.Column) error { return nil }))
		}
	}
}

func BenchmarkCopyChunks(b *testing.B) {
	layout, rows := benchmarkRows(b)
	data, _ := writeFile(b, layout.Schema, rows.Rows, encodeAll(layout, rows))
	g := must(Open(bytes.NewReader(data), int64(len(data)))).RowGroup(0)
	must(0, g.Load())
	for b.Loop() {
		for leaf := range layout.Leaves {
			must(g.CopyChunk(leaf))
		}
	}
}

// BenchmarkFilterRows drops one row in a hundred, as a deletion vector would.
func BenchmarkFilterRows(b *testing.B) {
	layout, rows := benchmarkRows(b)
	g := must(RowGroupOf(layout, int64(rows.Rows), encodeAll(layout, rows)))
	var keep []batch.Span
	for row := uint32(0); row < uint32(rows.Rows); row += 100 {
		keep = append(keep, batch.Span{Start: row, End: row + 99})
	}
	for b.Loop() {
		Recycle(must(keepRows(g, keep)))
	}
}
