package versions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/edit"
	"lakefs-mount/internal/filelock"
	"lakefs-mount/internal/source"
	"lakefs-mount/internal/view"
)

// eachID stands in for a query of the first column.
func eachID(ctx context.Context, rows view.Relation, visit func(id int64, place []view.Place) error) error {
	scan := rows.NewScan(ctx, []int{0})
	defer scan.Close()
	cursor := scan.NewCursor()
	defer cursor.Close()
	for {
		b, err := cursor.Next()
		if b == nil {
			return err
		}
		for i, place := range cursor.AppendPlaces(nil) {
			if err := visit(batch.Int(b.Columns[0].Value(i)), []view.Place{place}); err != nil {
				return err
			}
		}
	}
}

func eachKindOfTable(t *testing.T, test func(*Table, *faultyStore, *faultyMeta)) {
	for _, key := range [][]string{nil, {"id"}} {
		for _, merge := range []Merge{MergeOnRead, MergeOnWrite} {
			table, store, db := newFaultyTable(t, CreateOptions{Key: key, Merge: merge})
			must(table.Append(t.Context(), jsonInputs(newRows()...), WriteOptions{}))
			test(table, store, db)
		}
	}
}

func TestAFailureAtAnyStepOfAnEdit(t *testing.T) {
	evaluate := func(ctx context.Context, e *edit.Edits) error {
		partition := e.Assign([]int{1})
		return eachID(ctx, e.Rows, func(id int64, place []view.Place) error {
			if id > 6 {
				own := partition.Layout.NewBatch()
				own.Rows = 1
				own.Columns[0].AppendEntry(0, 1)
				own.Columns[0].AppendValue([]byte{byte(id), 0, 0, 0})
				return e.Update(place, partition, own)
			} else if id >= 0 {
				e.Delete(place)
			}
			return nil
		})
	}
	want := []string{oldRow, `{"id":7,"p":7}`, `{"id":8,"p":8}`, `{"id":9,"p":9}`}
	eachKindOfTable(t, func(table *Table, store *faultyStore, db *faultyMeta) {
		failEachStep(t, table, store, db, want, func() (Result, error) {
			return table.Edit(t.Context(), edit.Statement{Operation: "merge", Evaluate: evaluate}, WriteOptions{})
		})
	})
}

func TestAFailureAtAnyStepOfAnOverwriteByPredicate(t *testing.T) {
	t.Parallel()
	where := edit.Predicate{Select: func(ctx context.Context, rows view.Relation, others bool, visit func([]view.Place) error) error {
		return eachID(ctx, rows, func(id int64, place []view.Place) error {
			if id >= 0 == others {
				return nil
			}
			return visit(place)
		})
	}}
	var rows []string
	for id := 8; id < 14; id++ {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"p":%d}`, id, id%4))
	}
	eachKindOfTable(t, func(table *Table, store *faultyStore, db *faultyMeta) {
		failEachStep(t, table, store, db, append(slices.Clone(rows), oldRow), func() (Result, error) {
			return table.OverwriteWhere(t.Context(), jsonInputs(rows...), where, OverwriteOptions{})
		})
	})
}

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
	waiting := filelock.WithNotice(t.Context(), func(string) { must(alter.run(t.Context(), alter.alter)) })
	if must(table.Append(waiting, []Input{{Query: query}}, WriteOptions{})); columns != 3 {
		t.Errorf("it is run for %d columns", columns)
	}
}
