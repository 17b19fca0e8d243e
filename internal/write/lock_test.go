package write

import (
	"context"
	"testing"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/schema"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newTable(t testing.TB, op Create) *lake.Table {
	l := must(lake.OpenOrNew(t.TempDir()))
	must(op.Run(t.Context(), l, "t", Options{}))
	return must(l.Table(t.Context(), "t"))
}

func TestAQueryOfItsOwnTableSeesAnAlterThatItWaitedFor(t *testing.T) {
	t.Parallel()
	table := newTable(t, Create{Schema: must(schema.Parse("id int, p int"))})
	var columns int
	query := &input.Query{ReadsTable: true, Run: func(_ context.Context, layout *batch.Layout, _ func(*batch.Batch) error) error {
		if columns == 0 {
			columns = len(layout.Columns)
		}
		return nil
	}}
	alter, txn := Alter{[]Alteration{must(ParseAlteration(AlterAdd, "c int"))}}, NewTxn(table, lake.OpAlter, Options{})
	if err := txn.Lock(t.Context()); err != nil {
		t.Fatal(err)
	}
	held := base.WithNotice(t.Context(), func(string) {
		must(txn.Run(t.Context(), func(ctx context.Context) (Result, error) {
			return txn.Commit(ctx, NoFiles, func(h Head) (Effect, error) { return alter.effect(ctx, txn, h) })
		}))
	})
	if must(Append{Inputs: []input.Input{{Query: query}}}.Run(held, table, Options{})); columns != 3 {
		t.Errorf("it is run for %d columns", columns)
	}
}
