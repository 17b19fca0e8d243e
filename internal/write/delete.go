package write

import (
	"cmp"
	"context"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write/keyed"
)

// Delete removes the rows that have the keys in its inputs.
type Delete struct {
	Inputs []input.Input
	Soft   bool // keep each row's key, precombine and partition columns, and set the rest to null
}

// Run commits the operation.
func (op Delete) Run(ctx context.Context, table *lake.Table, options Options) (Result, error) {
	return runLoad(ctx, NewTxn(table, lake.OpDelete, options), op, op.Inputs, nil)
}

func (op Delete) rules() keyed.Rules {
	if op.Soft {
		return keyed.Rules{Mode: keyed.SoftDelete}
	}
	return keyed.Rules{Mode: keyed.Delete}
}

func (Delete) destination(ctx context.Context, l *loader) (input.Destination, error) {
	return l.fit(ctx, func(t *input.Destination) {
		t.Leading, t.IndexUse = t.Keyed, textio.IgnoreIndex
		t.Advise = adviseWith(func(string) string { return "leave it out of the file of keys" })
	})
}

// WithKeys reads inputs as Delete does, and passes their keys to another operation of a running transaction.
// It never changes the schema. The table must have a key, and a dry run must keep its files.
func WithKeys(ctx context.Context, txn *Txn, inputs *input.Reader, commit func(*keyed.Writer) (Result, error)) (Result, error) {
	l := newLoader(txn, Delete{}, nil)
	l.inputs = inputs
	if err := cmp.Or(l.begin(txn.Start), l.setTextOptions()); err != nil {
		return Result{}, err
	}
	dest, err := l.op.destination(ctx, l)
	if err != nil {
		return Result{}, err
	}
	dest.AsksForTypes = false
	result, err := l.stageKeyed(ctx, dest, commit)
	if err == nil {
		result.Preview = l.preview
	}
	return result, err
}
