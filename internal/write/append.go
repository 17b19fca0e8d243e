package write

import (
	"context"

	"lakefs-mount/internal/input/source"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write/keyed"
)

// Append adds the rows of its inputs. If the table has a key, each row's key must be new.
type Append struct {
	Inputs []source.Spec
}

// Run commits the operation.
func (op Append) Run(ctx context.Context, table *lake.Table, options Options) (Result, error) {
	return runLoad(ctx, NewTxn(table, lake.OpAppend, options), op, op.Inputs, nil)
}

func (Append) rules() keyRules { return keyRules{mode: keyed.Append} }

func (Append) target(ctx context.Context, l *loader) (source.Target, error) {
	return l.fit(ctx, func(*source.Target) {})
}
