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

// Drop removes a table from the lake, and frees its name. The table can be brought back until vacuum frees it.
type Drop struct {
	IfExists bool // a missing table gives an unchanged result, and no error
}

// Run commits the operation. The result has the table's last version.
func (op Drop) Run(ctx context.Context, l *lake.Lake, name string, options Options) (Result, error) {
	defer l.AwaitLookups()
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
		return func() error {
			return errors.Join(tx.LogName(s.Entry, s.Entry.Name, "", *record), tx.DropTable(s.Entry, record.Time))
		}, err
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
				l.Address(), name, shellescape.Quote(l.Address()))
		}
		entry := dropped[last].Table
		entry.Name = cmp.Or(op.As, entry.Name)
		if other, isTaken, err := tx.Table(entry.Name); isTaken || err != nil {
			return nil, cmp.Or(err, lake.Errorf(lake.ErrExists, "there is a table %q; bring the dropped one back under another name with --as", other.Name))
		}
		if err := checkHasNoSuccessor(tx, l, dropped[last].Table); err != nil {
			return nil, err
		}
		head, err := tx.Commit(entry, entry.Head)
		record.Version, record.Rows, record.Table = entry.Head, head.Rows, entry.ID
		apply := func() error { return errors.Join(tx.LogName(entry, "", entry.Name, *record), tx.UndropTable(entry)) }
		return apply, cmp.Or(err, options.checkNewest(entry.Name, entry.Head))
	}}.run(ctx)
	if table, _ := l.Find(ctx, cmp.Or(op.As, name)); err == nil && table != nil && table.Attachment != nil {
		info, _ := tree.Reader(table).Info(ctx) // the table is back, even if its attached source cannot be read
		result.Version, result.Rows = info.Version, info.Rows
	}
	return result, err
}

// checkHasNoSuccessor fails if a merge or a restore has brought a dropped table anew. Merges, restores and
// diffs know a table by its origin, so a branch may have only one table of each.
func checkHasNoSuccessor(tx *meta.Tx, l *lake.Lake, dropped meta.Table) error {
	tables, err := tx.Tables()
	if i := slices.IndexFunc(tables, func(t meta.Table) bool { return t.Origin == dropped.Origin }); i >= 0 {
		return lake.Errorf(lake.ErrExists, "a merge or a restore has replaced the dropped table %s with %s, and a branch has a table only once; "+
			"read the dropped one on a branch from before the drop: lakefs-mount branch %s NAME --from TIME", dropped.Name, tables[i].Name, shellescape.Quote(l.Address()))
	}
	return err
}
