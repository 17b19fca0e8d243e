package versions

import (
	"fmt"
	"slices"
	"strings"
	"testing"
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

// csvOf returns the rows (id, v) for every step-th id from first up to end.
func csvOf(first, end, step, v int) []Input {
	var text strings.Builder
	for id := first; id < end; id += step {
		fmt.Fprintf(&text, "%d,%d\n", id, v)
	}
	return []Input{{Path: "rows.csv", Reader: strings.NewReader("id,v\n" + text.String())}}
}

func newKeyedTable(t *testing.T, rows int) *Table {
	lake := newLake(t)
	must(lake.Create(t.Context(), "t", csvOf(0, rows, 1, 0), CreateOptions{Key: []string{"id"}}))
	return must(lake.Table(t.Context(), "t"))
}
