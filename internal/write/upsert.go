package write

import (
	"context"
	"fmt"
	"strings"

	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/write/keyed"
)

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
