package versions

import (
	"context"

	"lakefs-mount/meta"
)

// receipts is where a write keeps its result under its transaction id.
type receipts struct {
	find func(tx *meta.Tx, txnID string) (_ meta.Commit, found bool, _ error)
	put  func(*meta.Tx, meta.Commit) error
}

// rename runs a write that makes no version, but gives a table or a version a name, or takes one away. plan fills in its record, and returns what applies it.
func (l *Lake) rename(ctx context.Context, w *write, kept receipts, onlyReads bool, plan func(*meta.Tx, *meta.Commit) (func() error, error)) (Result, error) {
	if err := w.checkOptions(); err != nil {
		return Result{}, err
	}
	record, isRepeat := w.newRecord(), false
	w.options.TxnID = "" // so that inspect does not look for it
	err := l.transact(ctx, w.options.DryRun || onlyReads, func(tx *meta.Tx) error {
		receipt, found, err := kept.find(tx, record.TxnID)
		if isRepeat = found; found || err != nil {
			record = receipt
			return err
		}
		record.Time = tx.Now().UnixMicro()
		apply, err := plan(tx, &record)
		if err == nil && !w.options.DryRun && !record.Unchanged {
			err = apply()
		}
		if err == nil && !w.options.DryRun && record.TxnID != "" {
			err = kept.put(tx, record)
		}
		return err
	})
	if err != nil {
		return Result{}, unknownIfInDoubt(err, "look before you retry")
	}
	return w.result(record, isRepeat), nil
}
