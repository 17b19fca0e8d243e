package versions

import (
	"context"
	"errors"
	"testing"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/source"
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

func TestAQueryOfItsOwnTableSeesAnAlterThatItWaitedFor(t *testing.T) {
	t.Parallel()
	table := newTable(t, newLake(t), "id int, p int")
	var columns int
	query := &source.Query{ReadsTable: true, Run: func(_ context.Context, layout *batch.Layout, _ func(*batch.Batch) error) error {
		if columns == 0 {
			columns = len(layout.Columns)
		}
		return nil
	}}
	alter := write{table: table, operation: operationAlter, alterations: []Alteration{must(ParseAlteration(AlterAdd, "c int"))}}
	if err := alter.takeTurn(t.Context()); err != nil {
		t.Fatal(err)
	}
	held := base.WithWaitNotice(t.Context(), func(string) { must(alter.run(t.Context(), alter.alter)) })
	if must(table.Append(held, []Input{{Query: query}}, WriteOptions{})); columns != 3 {
		t.Errorf("it is run for %d columns", columns)
	}
}
