package write

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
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
			err = apply()
		}
		switch {
		case err != nil || options.DryRun || record.TxnID == "":
			return err
		case record.Operation == lake.OpTag:
			return putTransaction(tx, r.txn.Table.ID, record)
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

// Drop removes a table from the lake, and frees its name. The table can be brought back until vacuum frees it.
type Drop struct {
	IfExists bool // a missing table gives an unchanged result, and no error
}

// Run commits the operation. The result has the table's last version.
func (op Drop) Run(ctx context.Context, l *lake.Lake, name string, options Options) (Result, error) {
	txn, absence, err := lockByName(ctx, l, name, lake.OpDrop, options)
	if err != nil {
		return Result{}, err
	}
	defer txn.Unlock()
	defer noticeNewLake(l, options, false)()
	txn.allowsAttached = options.IfVersion == nil
	db, _ := l.Metadata() // lockByName has reported an error
	onlyReads := absence != nil && (options.TxnID == "" || db == nil && !op.IfExists)
	return relabeling{l, txn, name, onlyReads, func(tx *meta.Tx, record *meta.Commit) (_ func() error, err error) {
		var s State
		if err = absence; err == nil {
			s, err = txn.Inspect(tx)
		}
		record.Version, record.Table, record.Unchanged = s.Entry.Head, s.Entry.ID, err != nil
		if op.IfExists && errors.Is(err, lake.ErrNotFound) {
			err = nil
		}
		return func() error { return tx.DropTable(s.Entry, record.Time) }, err
	}}.run(ctx)
}

// Undrop brings back the table of a name that was dropped last, with all its history.
type Undrop struct {
	As string // if set, the table's new name
}

// Run commits the operation. The result has the table's newest version.
func (op Undrop) Run(ctx context.Context, tree *read.Tree, name string, options Options) (Result, error) {
	if op.As != "" {
		if err := lake.CheckName(op.As, "table"); err != nil {
			return Result{}, err
		}
	}
	l := tree.Lake
	db, _ := l.Metadata() // the transaction reports an error
	result, err := relabeling{l, NewTxn(nil, lake.OpUndrop, options), name, db == nil, func(tx *meta.Tx, record *meta.Commit) (func() error, error) {
		dropped, err := lake.DroppedTables(tx)
		if err != nil {
			return nil, err
		}
		last := slices.IndexFunc(dropped, func(d meta.Dropped) bool { return d.HasName(name) })
		if last < 0 {
			return nil, lake.NotFound("%s has no dropped table %q, or vacuum has freed it; list the others with: lakefs-mount tables --dropped %s",
				l.Dir, name, shellescape.Quote(l.Dir))
		}
		entry := dropped[last].Table
		entry.Name = cmp.Or(op.As, entry.Name)
		if other, isTaken, err := tx.Table(entry.Name); isTaken || err != nil {
			return nil, cmp.Or(err, lake.Errorf(lake.ErrExists, "there is a table %q; bring the dropped one back under another name with --as", other.Name))
		}
		head, err := tx.Commit(entry.ID, entry.Head)
		record.Version, record.Rows, record.Table = entry.Head, head.Rows, entry.ID
		return func() error { return tx.UndropTable(entry) }, cmp.Or(err, options.checkNewest(entry.Name, entry.Head))
	}}.run(ctx)
	if table, _ := l.Find(ctx, cmp.Or(op.As, name)); err == nil && table != nil && table.Attachment != nil {
		info, _ := tree.Reader(table).Info(ctx) // the table is back, even if the attached Delta or Hudi table cannot be read
		result.Version, result.Rows = info.Version, info.Rows
	}
	return result, err
}

// Rename gives a table another name. The table keeps its id, and so everything else.
type Rename struct {
	To string
}

// Run commits the operation. It makes no version, and the result has the newest.
func (op Rename) Run(ctx context.Context, tree *read.Tree, name string, options Options) (Result, error) {
	if err := lake.CheckName(op.To, "table"); err != nil {
		return Result{}, err
	}
	txn, absence, err := lockByName(ctx, tree.Lake, name, lake.OpRename, options)
	if err != nil {
		return Result{}, err
	}
	defer txn.Unlock()
	var attached lake.Info
	var attachedErr error
	if absence == nil && txn.Table.Attachment != nil {
		attached, attachedErr = tree.Reader(txn.Table).Info(ctx)
	}
	return relabeling{tree.Lake, txn, name, absence != nil, func(tx *meta.Tx, record *meta.Commit) (func() error, error) {
		if absence != nil {
			return nil, absence
		}
		entry, err := txn.entry(tx)
		if err != nil {
			return nil, err
		}
		other, isTaken, err := tx.Table(op.To)
		if err != nil || isTaken && (other.ID != entry.ID || other.Name == op.To) {
			return nil, cmp.Or(err, lake.Errorf(lake.ErrExists, "there is a table %q; choose another name, or first drop or rename that one", other.Name))
		}
		head, err := tx.Commit(entry.ID, entry.Head)
		record.Version, record.Rows, record.Table, record.NewName = entry.Head, head.Rows, entry.ID, op.To
		if entry.Attachment != nil {
			if record.Version, record.Rows = attached.Version, attached.Rows; options.IfVersion != nil { // only --if-version needs the attached table to be readable
				err = cmp.Or(err, attachedErr)
			}
		}
		return func() error { return tx.RenameTable(entry, op.To) }, cmp.Or(err, options.checkNewest(entry.Name, record.Version))
	}}.run(ctx)
}
