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
	// name is the name that a drop, an undrop or a rename was given. Its transaction record is kept under that name, and so
	// outlasts the table. The record of a tag is kept with the table.
	name string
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
	r.txn.Options.TxnID = "" // findRepeat looks for a repeat, so Inspect must not
	err := r.lake.Transact(ctx, options.DryRun || r.onlyReads, func(tx *meta.Tx) error {
		first, found, err := r.findRepeat(ctx, tx, record)
		if isRepeat = found; found || err != nil {
			record = first
			return err
		}
		record.Time = tx.Now().UnixMicro()
		apply, err := r.plan(tx, &record)
		if err == nil && !options.DryRun && !record.Unchanged {
			if err = apply(); err == nil && record.Operation != lake.OpTag {
				err = tx.CountWrite()
			}
		}
		switch {
		case err != nil || options.DryRun || record.TxnID == "":
			return err
		case record.Operation == lake.OpTag:
			return putTransaction(tx, meta.Table{ID: r.txn.Table.ID}, record)
		}
		return tx.PutNameTxnRecord(r.name, record)
	})
	if err != nil {
		return Result{}, lake.UnknownIfInDoubt(err, "look before you retry")
	}
	return ResultOf(record, options, isRepeat), nil
}

// findRepeat returns the record of an earlier write with the same transaction id, if that write is still in effect.
func (r relabeling) findRepeat(ctx context.Context, tx *meta.Tx, record meta.Commit) (first meta.Commit, found bool, err error) {
	if record.Operation == lake.OpTag {
		entry, err := r.txn.Table.Entry(tx)
		if err != nil {
			return first, false, err
		}
		return findTransaction(tx, entry, record.TxnID, scriptOf(ctx))
	}
	if first, found, err = tx.NameTxnRecord(r.name, record.TxnID); found {
		found, err = holdsForName(tx, r.name, first)
	}
	return first, found, err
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
