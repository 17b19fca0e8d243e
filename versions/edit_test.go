package versions

import (
	"errors"
	"testing"
)

func TestAWriteDoesNotOutliveItsTable(t *testing.T) {
	lake := newLake(t)
	old := newTable(t, lake, "id int, p int")
	overtake(lake, func() {
		must(lake.Drop(t.Context(), "t", DropOptions{}))
		newTable(t, lake, "id int, p int")
	})
	if _, err := old.Append(t.Context(), jsonInputs(oldRow), WriteOptions{}); !errors.Is(err, ErrNotFound) {
		t.Errorf("a write to a table that is dropped meanwhile gives %v", err)
	}
	if rows := readRows(t, lake, "t"); len(rows) > 0 {
		t.Errorf("the new table of its name holds %s", rows)
	}
}
