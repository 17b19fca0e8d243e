package versions

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/stage"
	"lakefs-mount/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tinySizes make a few rows take several groups and files, and spill.
var tinySizes = stage.Sizes{GroupRows: 3, GroupBytes: 1 << 20, FileBytes: 300, WaitingBytes: 2000}

func newLake(t *testing.T) *Lake {
	return must(OpenOrNew(filepath.Join(t.TempDir(), "lake")))
}

// jsonInputs makes an input of each line, so that rows arrive in many batches.
func jsonInputs(lines ...string) (inputs []Input) {
	for _, line := range lines {
		inputs = append(inputs, Input{Path: "rows.jsonl", Reader: strings.NewReader(line)})
	}
	return inputs
}

func newTable(t *testing.T, lake *Lake, columns string, partitionBy ...string) *Table {
	must(lake.Create(t.Context(), "t", nil, CreateOptions{Schema: must(schema.Parse(columns)), PartitionBy: partitionBy}))
	return must(lake.Table(t.Context(), "t"))
}

func readRows(t *testing.T, lake *Lake, path string) (lines []string) {
	t.Helper()
	for row, err := range must(lake.Rows(t.Context(), path)).JSON(t.Context()) {
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		lines = append(lines, string(row))
	}
	return lines
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }
