package write_test

import (
	"testing"

	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var jsonRows, csvRows = writetest.JSON, writetest.CSV

const oldRow = `{"id":-1,"p":0}`

func newTable(t testing.TB, columns string, partitionBy ...string) *writetest.Table {
	return writetest.New(t, write.Create{Schema: must(schema.Parse(columns)), PartitionBy: partitionBy})
}

func newOrderedTable(t *testing.T, rows ...string) *writetest.Table {
	return writetest.New(t, write.Create{Inputs: jsonRows(rows...), Key: []string{"id"}, Precombine: []string{"ts"}})
}
