package write

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write/keyed"
)

// Append adds the rows of its inputs. If the table has a key, each row's key must be new.
type Append struct {
	Inputs []input.Input
}

// Run commits the operation.
func (op Append) Run(ctx context.Context, table *lake.Table, options Options) (Result, error) {
	return runLoad(ctx, NewTxn(table, lake.OpAppend, options), op, op.Inputs, nil)
}

func (Append) rules() keyed.Rules { return keyed.Rules{Mode: keyed.Append} }

func (Append) destination(ctx context.Context, l *loader) (input.Destination, error) {
	return l.fit(ctx, func(*input.Destination) {})
}

// Upsert inserts, updates and deletes rows by key. Package keyed has the rules.
type Upsert struct {
	Inputs   []input.Input
	OpColumn string   // a column of the inputs that tells deletes from upserts
	OpValues []string // meanings for its values, as in "X=delete"
}

// Run commits the operation.
func (op Upsert) Run(ctx context.Context, table *lake.Table, options Options) (Result, error) {
	return runLoad(ctx, NewTxn(table, lake.OpUpsert, options), op, op.Inputs, nil)
}

func (op Upsert) rules() keyed.Rules {
	return keyed.Rules{Mode: keyed.Upsert, OpColumn: op.OpColumn, OpValues: op.OpValues}
}

func (op Upsert) destination(ctx context.Context, l *loader) (input.Destination, error) {
	return l.fit(ctx, func(t *input.Destination) {
		t.IndexUse, t.Advise = textio.KeepIndexUnlessCounter, adviseWith(op.advise)
	})
}

// advise suggests that a column which the table lacks may be a change feed's operation.
func (op Upsert) advise(column string) string {
	const condition, otherwise = "if it tells which rows are deletes, ", "; if not, " + convert.UnknownColumnAdvice
	switch {
	case op.OpColumn != "":
		return fmt.Sprintf("%sgive it to --op-column in place of %q%s", condition, op.OpColumn, otherwise)
	case strings.Contains(column, "."): // a nested field that was flattened
		return condition + "name it with --op-column" + otherwise
	}
	return fmt.Sprintf("%sname it with --op-column, or a field of it as in --op-column %s.op%s", condition, column, otherwise)
}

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
	return l.stageKeyed(ctx, dest, commit)
}
