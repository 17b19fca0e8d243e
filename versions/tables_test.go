package versions

import (
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/write/writetest"
)

// alterations takes flags like "add email string".
func alterations(flags ...string) (all []Alteration) {
	for _, flag := range flags {
		kind, text, _ := strings.Cut(flag, " ")
		all = append(all, must(ParseAlteration(AlterKind(kind), text)))
	}
	return all
}

func alter(t *testing.T, table *Table, flags ...string) {
	must(table.Alter(t.Context(), alterations(flags...), WriteOptions{}))
}

func expectRows(t *testing.T, lake *Lake, folder string, want ...string) {
	t.Helper()
	if got := sorted(readFolder(t, lake, folder)); !slices.Equal(got, sorted(want)) {
		t.Errorf("%s has %s; want %s", folder, got, want)
	}
}

func newKeyedTable(t *testing.T, rows int) *Table {
	lake := newLake(t)
	must(lake.Create(t.Context(), "t", csvOf(0, rows, 0), CreateOptions{Key: []string{"id"}}))
	return must(lake.Table(t.Context(), "t"))
}

// csvOf returns the rows (id, v) for the ids from first up to end.
func csvOf(first, end, v int) []Input {
	rows := writetest.CSV(first, end, 1, v)[0]
	return []Input{{Path: rows.Path, Reader: rows.Reader}}
}
