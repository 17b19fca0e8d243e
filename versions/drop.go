package versions

import (
	"context"
	"errors"
	"time"

	"lakefs-mount/internal/kv"
	"lakefs-mount/meta"
)

// Drop removes the table from the lake, and frees its name. Its files and history stay on disk.
// Of the options, it heeds IfVersion and DryRun.
func (t *Table) Drop(ctx context.Context, options WriteOptions) error {
	w := write{table: t, options: WriteOptions{IfVersion: options.IfVersion, DryRun: options.DryRun}}
	if err := w.takeTurn(ctx); err != nil {
		return err
	}
	defer w.leaveTurn()
	err := w.transact(ctx, func(tx *meta.Tx) error {
		s, err := w.inspect(tx)
		if err != nil || options.DryRun {
			return err
		}
		return tx.DropTable(s.entry, time.Now().UnixMicro())
	})
	if errors.Is(err, kv.ErrInDoubt) {
		return errorOf(ErrOutcomeUnknown, "%v; %s may or may not stay dropped, so check the disk and the list of tables", err, t.name)
	}
	return err
}
