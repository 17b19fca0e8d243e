package write_test

import (
	"bytes"
	"io"
	"testing"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
)

const benchmarkRows = 200_000

// repeatable returns a function that gives the same input each time, so that making the text is not measured.
func repeatable(inputs []input.Input) func() []input.Input {
	text := must(io.ReadAll(inputs[0].Reader))
	return func() []input.Input { return []input.Input{{Path: inputs[0].Path, Reader: bytes.NewReader(text)}} }
}

func BenchmarkLoad(b *testing.B) {
	table, rows := newTable(b, "id int64, v int64"), repeatable(csvRows(0, benchmarkRows, 1, 0))
	for b.Loop() {
		table.Do(write.Overwrite{Inputs: rows()})
	}
}

func BenchmarkUpsertOfATenth(b *testing.B) {
	table := writetest.Keyed(b, benchmarkRows)
	rows := []func() []input.Input{repeatable(csvRows(0, benchmarkRows, 10, 1)), repeatable(csvRows(0, benchmarkRows, 10, 2))}
	for i := 0; b.Loop(); i++ {
		if result := table.Do(write.Upsert{Inputs: rows[i%2]()}); result.Updated != benchmarkRows/10 {
			b.Fatalf("the upsert gives %+v", result)
		}
	}
}

func BenchmarkCommitOfOneRow(b *testing.B) {
	table := writetest.Keyed(b, benchmarkRows)
	for id := benchmarkRows; b.Loop(); id++ {
		table.Do(write.Append{Inputs: csvRows(id, id+1, 1, 0)})
	}
}
