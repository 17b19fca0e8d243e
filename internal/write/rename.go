package write

import (
	"cmp"
	"context"
	"errors"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/meta"
)

// Rename gives a table another name. The table keeps its id, and so everything else.
type Rename struct {
	To string
}

// Run commits the operation. It makes no version, and the result has the newest.
func (op Rename) Run(ctx context.Context, tree *read.Tree, name string, options Options) (Result, error) {
	if err := lake.CheckName(op.To, "table"); err != nil {
		return Result{}, err
	}
	defer tree.AwaitLookups()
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
		head, err := tx.Commit(entry, entry.Head)
		record.Version, record.Rows, record.Table, record.NewName = entry.Head, head.Rows, entry.ID, op.To
		if entry.Attachment != nil {
			if record.Version, record.Rows = attached.Version, attached.Rows; options.IfVersion != nil { // only --if-version needs the attached table to be readable
				err = cmp.Or(err, attachedErr)
			}
		}
		apply := func() error {
			return errors.Join(tx.LogName(entry, entry.Name, op.To, *record), tx.RenameTable(entry, op.To))
		}
		return apply, cmp.Or(err, options.checkNewest(entry.Name, record.Version))
	}}.run(ctx)
}
