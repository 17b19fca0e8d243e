package versions

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// A receipt is the result of a write, kept under its transaction id. While the write is in effect, a later
// one with that id is a repeat. Whether it is in effect is worked out from the history each time, so a
// restore rewrites no receipt, and the restores of older releases count too.

// receipts is where a write keeps its receipt. find passes over one that is no longer in effect.
type receipts struct {
	find func(tx *meta.Tx, txnID string) (_ meta.Commit, found bool, _ error)
	put  func(*meta.Tx, meta.Commit) error
}

// lineage returns a version and those that it descends from. A restore descends from the version that it brought back,
// and any other commit from the one before. restores are newest first, and the answer holds as far back as they go.
func lineage(version int64, restores []meta.Commit) (ancestors manifest.SpanSet) {
	for _, r := range restores {
		if r.Version <= version {
			ancestors.Add(manifest.Span{First: r.Version, Last: version})
			version = *r.Restored
		}
	}
	ancestors.Add(manifest.Span{Last: version})
	return ancestors
}

// appliedIn returns the newest of some versions at which a receipt's write was made.
func appliedIn(ancestors manifest.SpanSet, receipt meta.Commit) (version int64, found bool) {
	for _, version := range slices.Backward(append(slices.Clip(receipt.Earlier), receipt.Version)) {
		if ancestors.Overlaps(manifest.SpanOf(version)) {
			return version, true
		}
	}
	return 0, false
}

// outlastsRestores reports whether a restore leaves a write as it is, as it does tags, purges and options.
func outlastsRestores(receipt meta.Commit) bool {
	altersColumns := func(step string) bool { return !strings.HasPrefix(step, setStep) }
	return receipt.Operation == operationTag || receipt.Operation == operationPurge ||
		receipt.Operation == operationAlter && len(receipt.Altered) > 0 && !slices.ContainsFunc(receipt.Altered, altersColumns)
}

// findReceipt returns the result of the write to a table that had a transaction id, unless a restore has undone it.
func findReceipt(tx *meta.Tx, entry meta.Table, txnID, script string) (meta.Commit, bool, error) {
	receipt, found, err := tx.Receipt(entry.ID, txnID)
	if !found || outlastsRestores(receipt) {
		return receipt, found, err
	}
	first := slices.Min(append(slices.Clip(receipt.Earlier), receipt.Version))
	restores, err := tx.Restores(entry.ID, manifest.Span{First: first + 1, Last: entry.Head})
	if err != nil {
		return receipt, false, err
	}
	// What a script has undone itself must stay undone when it is run again.
	restores = slices.DeleteFunc(restores, func(r meta.Commit) bool { return placeInScript(script, r.TxnID) > 0 })
	version, found := appliedIn(lineage(entry.Head, restores), receipt)
	if !found || version == receipt.Version {
		return receipt, found, nil
	}
	c, err := tx.Commit(entry.ID, version)
	if c.TxnID != txnID { // that time, the write made no version
		c = meta.Commit{Version: version, Time: c.Time, Rows: c.Rows, Operation: receipt.Operation, TxnID: txnID, Unchanged: true}
	}
	return c, err == nil, err
}

// putReceipt also notes when the write was made before, since another restore may bring that back.
func putReceipt(tx *meta.Tx, table string, c meta.Commit) error {
	undone, found, err := tx.Receipt(table, c.TxnID)
	if err != nil {
		return err
	} else if found {
		c.Earlier = slices.Concat(undone.Earlier, []int64{undone.Version})
	}
	return tx.PutReceipt(table, c)
}

// sameTransactions reports whether the same receipts are in effect in the newest version of a table and in an older one.
func (l *Lake) sameTransactions(ctx context.Context, entry meta.Table, older int64) (same bool, err error) {
	db, err := l.readable(ctx)
	if err != nil || older == entry.Head {
		return true, err
	}
	var restores []meta.Commit
	err = db.View(ctx, func(tx *meta.Tx) (err error) {
		restores, err = tx.Restores(entry.ID, manifest.Span{First: entry.First, Last: entry.Head})
		return err
	})
	if err != nil {
		return false, err
	}
	now, then := lineage(entry.Head, restores), lineage(older, restores)
	same = true
	err = meta.Walk{DB: db, Table: entry.ID}.Receipts(ctx, func(receipt meta.Commit) error {
		_, isIn := appliedIn(now, receipt)
		_, wasIn := appliedIn(then, receipt)
		// These two bring no rows of their own, so nothing is lost if they stay repeats.
		isUpkeep := receipt.Operation == operationCompact || receipt.Operation == operationRestore
		same = same && (isIn == wasIn || isUpkeep || outlastsRestores(receipt))
		return nil
	})
	return same, err
}

// nameReceipts are those of drops, undrops and renames. They are kept under the name that the write was given, and so outlast the table.
func nameReceipts(name string) receipts {
	return receipts{
		find: func(tx *meta.Tx, txnID string) (meta.Commit, bool, error) {
			receipt, found, err := tx.NameReceipt(name, txnID)
			if found {
				found, err = holdsForName(tx, name, receipt)
			}
			return receipt, found, err
		},
		put: func(tx *meta.Tx, c meta.Commit) error { return tx.PutNameReceipt(name, c) },
	}
}

// holdsForName reports whether a drop, an undrop or a rename is in effect, which it is unless the same table is back where that found it.
func holdsForName(tx *meta.Tx, name string, receipt meta.Commit) (bool, error) {
	if receipt.Table == "" {
		return true, nil
	}
	if receipt.Operation == operationUndrop {
		d, isDropped, err := tx.DroppedTable(receipt.Table)
		return !isDropped || d.Freed || !d.HasName(name), err
	}
	entry, _, err := tx.Table(name)
	return entry.ID != receipt.Table || entry.Name == receipt.NewName, err // a rename may change only the letter case
}

// placeInScript returns the number of a script's write, from 1, by its transaction id, or 0 for an id that is not the script's.
func placeInScript(script, txnID string) int {
	if script != "" && txnID == script {
		return 1
	}
	if number, isOfScript := strings.CutPrefix(txnID, script+"/"); script != "" && isOfScript {
		place, _ := strconv.Atoi(number)
		return place
	}
	return 0
}

// ReceiptUnderOldName finds the result of a script's write, if the script went on to drop or rename the table that had a name.
// A repeat must not go to the table that has the name now. It is for package sqlrun.
func (l *Lake) ReceiptUnderOldName(ctx context.Context, name string, options WriteOptions) (result Result, found bool, err error) {
	err = l.view(ctx, func(tx *meta.Tx) error {
		table, err := firstToLoseName(tx, name, options)
		if found = table != ""; !found {
			return err
		}
		receipt, isKept, err := tx.Receipt(table, options.TxnID)
		if err != nil {
			return err
		}
		if !isKept { // vacuum has freed the table, or the statement had nothing to do
			receipt = meta.Commit{Time: tx.Now().UnixMicro(), TxnID: options.TxnID, Unchanged: true}
		} else if entry, isNamed, _ := namedTable(tx, table); isNamed {
			if receipt, isKept, err = findReceipt(tx, entry, options.TxnID, options.Script); !isKept && err == nil {
				err = fmt.Errorf("a restore has undone transaction %q, but the script has renamed its table to %q; write to that", options.TxnID, entry.Name)
			}
		}
		result = (&write{options: options}).result(receipt, true)
		return err
	})
	return result, found, err
}

// firstToLoseName returns the id of the first table from which a later write of the script has taken a name, or "".
func firstToLoseName(tx *meta.Tx, name string, options WriteOptions) (table string, err error) {
	all, err := tx.NameReceipts(name, options.Script+"/")
	own, first := placeInScript(options.Script, options.TxnID), math.MaxInt
	for _, receipt := range all {
		place := placeInScript(options.Script, receipt.TxnID)
		if place <= own || place > first || receipt.Operation == operationUndrop || receipt.Table == "" {
			continue
		}
		if holds, err := holdsForName(tx, name, receipt); err != nil {
			return "", err
		} else if holds {
			table, first = receipt.Table, place
		}
	}
	return table, err
}
