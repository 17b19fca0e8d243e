package write

import (
	"context"
	"errors"

	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

// A relabeling is a write that makes no version, but gives a table or a version a name, or takes a name away.
type relabeling struct {
	lake *lake.Lake
	txn  *Txn // its table is nil if the name has none
	log  transactionLog
	// onlyReads is set if the write is sure to change nothing, so that it needs no right to write.
	onlyReads bool
	// plan fills in the write's record, and returns the function that applies it.
	plan func(tx *meta.Tx, record *meta.Commit) (apply func() error, _ error)
}

func (r relabeling) run(ctx context.Context) (Result, error) {
	options := r.txn.Options
	if err := options.check(); err != nil {
		return Result{}, err
	}
	record, isRepeat := r.txn.newRecord(), false
	r.txn.Options.TxnID = "" // log finds a repeat, so Inspect must not look for one
	err := r.lake.Transact(ctx, options.DryRun || r.onlyReads, func(tx *meta.Tx) error {
		first, found, err := r.log.find(tx, record.TxnID)
		if isRepeat = found; found || err != nil {
			record = first
			return err
		}
		record.Time = tx.Now().UnixMicro()
		apply, err := r.plan(tx, &record)
		if err == nil && !options.DryRun && !record.Unchanged {
			err = apply()
		}
		if err == nil && !options.DryRun && record.TxnID != "" {
			err = r.log.put(tx, record)
		}
		return err
	})
	if err != nil {
		return Result{}, lake.UnknownIfInDoubt(err, "look before you retry")
	}
	return ResultOf(record, options, isRepeat), nil
}

// lockByName starts a write to the table that has a name in any letter case, and takes its lock. If there is no such
// table, absence says so. The write goes on all the same, since it may be a repeat of the write that took the name away.
func lockByName(ctx context.Context, l *lake.Lake, name, operation string, options Options) (txn *Txn, absence, err error) {
	table, absence := l.Find(ctx, name)
	txn = NewTxn(table, operation, options)
	if txn.byName = true; absence == nil {
		return txn, nil, txn.Lock(ctx)
	} else if !errors.Is(absence, lake.ErrNotFound) {
		return txn, nil, absence
	}
	return txn, absence, nil
}
