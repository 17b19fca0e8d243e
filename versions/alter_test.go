package versions

import (
	"strings"
	"testing"
)

// The changes of two partitions share a file once those are one.
func TestNamesOfChangesOutlastAConversionThatJoinsPartitions(t *testing.T) {
	lake, listed := newLake(t), listings{}
	table := newTable(t, lake, "p string", "p")
	must(table.Append(t.Context(), jsonInputs(`{"p":"7.0"}`, `{"p":"7"}`), WriteOptions{}))
	for _, flag := range []string{"type p=int8", "type p=string"} {
		listed.add(t, lake, "t/latest", "t/changes/0..")
		alter(t, table, flag)
	}
	listed.check(t, lake)
	if changes := strings.Join(readFolder(t, lake, "t/changes/0.."), ""); strings.Count(changes, `"p":"7"`) != 2 {
		t.Errorf("the changes are %s", changes)
	}
	must(table.Overwrite(t.Context(), jsonInputs(`{"p":"7"}`), OverwriteOptions{Partitions: true}))
	expectRows(t, lake, "t/latest", `{"p":"7"}`)
}
