package versions

import (
	"context"
	"errors"
	"time"

	"lakefs-mount/internal/kv"
	"lakefs-mount/meta"
)

// DropOptions are the options of Drop.
type DropOptions struct {
	WriteOptions
	// IfExists makes the result Unchanged, and not an error, if there is no such table.
	IfExists bool
}

// Drop removes a table from the lake, and frees its name. Its files and history stay on disk, and the
// result has its last version. The transaction id goes with the name, so a repeat spares a newer table of that name.
func (l *Lake) Drop(ctx context.Context, name string, options DropOptions) (Result, error) {
	table, absence := l.Find(ctx, name)
	if absence != nil && !errors.Is(absence, ErrNotFound) {
		return Result{}, absence
	}
	w := write{table: table, options: options.WriteOptions}
	if err := w.checkOptions(); err != nil {
		return Result{}, err
	}
	if absence == nil {
		if err := w.takeTurn(ctx); err != nil {
			return Result{}, err
		}
		defer w.leaveTurn()
	}
	transact := l.update
	if options.DryRun || absence != nil && (!options.IfExists || options.TxnID == "") {
		transact = l.view
	}
	var record meta.Commit
	var isRepeat bool
	w.options.TxnID = "" // the table's own ids are another matter
	err := transact(ctx, func(tx *meta.Tx) (err error) {
		if record, isRepeat, err = tx.DropReceipt(name, options.TxnID); isRepeat || err != nil {
			return err
		}
		var s state
		if err = absence; err == nil {
			s, err = w.inspect(tx)
		}
		if err != nil && (!options.IfExists || !errors.Is(err, ErrNotFound)) {
			return err
		}
		record = w.newRecord()
		record.Operation, record.TxnID, record.Version, record.Time, record.Unchanged = operationDrop, options.TxnID, s.entry.Head, time.Now().UnixMicro(), err != nil
		if options.DryRun {
			return nil
		}
		return tx.DropTable(name, s.entry, record)
	})
	switch {
	case errors.Is(err, kv.ErrInDoubt):
		return Result{}, errorOf(ErrOutcomeUnknown, "%v; %s may or may not stay dropped, so check the disk and the list of tables", err, name)
	case err != nil:
		return Result{}, err
	}
	return w.result(record, isRepeat), nil
}
