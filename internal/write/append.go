package write

import (
	"context"

	"lakefs-mount/internal/input"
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
