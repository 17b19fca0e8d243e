package write

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/meta"
)

// A write that has a transaction id leaves a transaction record: its result, kept under that id. While the write
// is in effect, a later write with that id is a repeat. Whether it is in effect is worked out from the history
// each time, so a restore rewrites no record, and only a write that finds its id pays.

// appliedIn returns the newest of some versions at which a transaction record's write was made.
func appliedIn(ancestors manifest.SpanSet, record meta.Commit) (version int64, found bool) {
	for _, version := range slices.Backward(append(slices.Clip(record.Earlier), record.Version)) {
		if ancestors.Overlaps(manifest.SpanOf(version)) {
			return version, true
		}
	}
	return 0, false
}

// outlastsRestores reports whether a write stays in effect after a restore. Tags, purges and changes of options do.
func outlastsRestores(record meta.Commit) bool {
	altersColumns := func(step string) bool { return !strings.HasPrefix(step, setStep) }
	return record.Operation == lake.OpTag || record.Operation == lake.OpPurge ||
		record.Operation == lake.OpAlter && len(record.Altered) > 0 && !slices.ContainsFunc(record.Altered, altersColumns)
}

// findTransaction returns the result of the write to a table that had a transaction id, unless a restore has undone it.
func findTransaction(tx *meta.Tx, entry meta.Table, txnID, script string) (meta.Commit, bool, error) {
	record, found, err := tx.TxnRecord(entry, txnID)
	if !found || outlastsRestores(record) {
		return record, found, err
	}
	first := slices.Min(append(slices.Clip(record.Earlier), record.Version))
	restores, err := tx.Restores(entry, manifest.Span{First: first + 1, Last: entry.Head})
	if err != nil {
		return record, false, err
	}
	// What a script has undone itself must stay undone when it is run again.
	restores = slices.DeleteFunc(restores, func(r meta.Commit) bool { return numberInScript(script, r.TxnID) > 0 })
	version, found := appliedIn(lake.AncestorsOf(entry.Head, restores), record)
	if !found || version == record.Version {
		return record, found, nil
	}
	c, err := tx.Commit(entry, version)
	if c.TxnID != txnID { // that earlier write made no version
		c = meta.Commit{Version: version, Time: c.Time, Rows: c.Rows, Operation: record.Operation, TxnID: txnID, Unchanged: true}
	}
	return c, err == nil, err
}

// putTransaction stores a transaction record. It keeps the versions of earlier writes with that id, since a restore may
// bring one back.
func putTransaction(tx *meta.Tx, table meta.Table, c meta.Commit) error {
	undone, found, err := tx.TxnRecord(table, c.TxnID)
	if err != nil {
		return err
	} else if found {
		c.Earlier = slices.Concat(undone.Earlier, []int64{undone.Version})
	}
	return tx.PutTxnRecord(table.ID, c)
}

// SameTransactions reports whether the same transaction records are in effect in the newest version of a table and in an older one.
func SameTransactions(ctx context.Context, l *lake.Lake, entry meta.Table, older int64) (same bool, err error) {
	db, err := l.Readable(ctx)
	if err != nil || older == entry.Head {
		return true, err
	}
	restores, err := meta.Query(ctx, db, func(tx *meta.Tx) ([]meta.Commit, error) {
		return tx.Restores(entry, manifest.Span{First: entry.First, Last: entry.Head})
	})
	if err != nil {
		return false, err
	}
	now, then := lake.AncestorsOf(entry.Head, restores), lake.AncestorsOf(older, restores)
	same = true
	err = db.Walk(entry).TxnRecords(ctx, func(record meta.Commit) error {
		_, isIn := appliedIn(now, record)
		_, wasIn := appliedIn(then, record)
		// Compactions and restores bring no rows of their own, so nothing is lost if they stay repeats.
		isMaintenance := record.Operation == lake.OpCompact || record.Operation == lake.OpRestore
		same = same && (isIn == wasIn || isMaintenance || outlastsRestores(record))
		return nil
	})
	return same, err
}

// holdsForName reports whether a drop, an undrop or a rename is still in effect. It is, unless the same table is back in
// its earlier state.
func holdsForName(tx *meta.Tx, name string, record meta.Commit) (bool, error) {
	if record.Table == "" {
		return true, nil
	}
	if record.Operation == lake.OpUndrop {
		d, isDropped, err := tx.DroppedTable(record.Table)
		return !isDropped || d.Freed || !d.HasName(name), err
	}
	entry, _, err := tx.Table(name)
	return entry.ID != record.Table || entry.Name == record.NewName, err // a rename may change only the letter case
}

type scriptKey struct{}

// InScript returns a context for the writes of a SQL script. id is the transaction id of
// the script's first write. Each later write has that id, a slash and its own number.
func InScript(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, scriptKey{}, id)
}

func scriptOf(ctx context.Context) string {
	id, _ := ctx.Value(scriptKey{}).(string)
	return id
}

// numberInScript returns the number of a script's write, from 1, by its transaction id, or 0 for an id that is not the script's.
func numberInScript(script, txnID string) int {
	if script != "" && txnID == script {
		return 1
	}
	if number, isOfScript := strings.CutPrefix(txnID, script+"/"); script != "" && isOfScript {
		n, _ := strconv.Atoi(number)
		return n
	}
	return 0
}

// WasReached reports whether a branch has the record of a script's write with a transaction id, or of a later drop, rename or
// transaction. It reads an entry for each table. The record may be that of another command, which had the same id for another table.
func WasReached(ctx context.Context, l *lake.Lake, txnID string) (bool, error) {
	script := scriptOf(ctx)
	return meta.Query(ctx, l, func(tx *meta.Tx) (found bool, _ error) {
		records, err := tx.NameRecords()
		found = slices.ContainsFunc(records, func(r meta.NameRecord) bool { return numberInScript(script, r.TxnID) >= numberInScript(script, txnID) })
		tables, tablesErr := tx.TablesEver()
		err = cmp.Or(err, tablesErr)
		for i := 0; i < len(tables) && !found && err == nil; i++ {
			_, found, err = tx.TxnRecord(tables[i], txnID)
		}
		return found, err
	})
}

// ResultUnderOldName finds the result of a script's write to a table that the script later dropped or renamed. When the
// script is run again, that write must not go to the table that has the name now.
func ResultUnderOldName(ctx context.Context, l *lake.Lake, name string, options Options) (result Result, found bool, err error) {
	err = l.View(ctx, func(tx *meta.Tx) error {
		table, err := firstToLoseName(tx, name, scriptOf(ctx), options.TxnID)
		if found = table != ""; !found {
			return err
		}
		entry, _, err := tx.TableByID(table)
		if err != nil {
			return err
		}
		entry.ID = table
		record, isKept, err := tx.TxnRecord(entry, options.TxnID)
		if err != nil {
			return err
		}
		if !isKept { // vacuum has freed the table, or the statement had nothing to do
			record = meta.Commit{Time: tx.Now().UnixMicro(), TxnID: options.TxnID, Unchanged: true}
		} else if entry, isNamed, _ := lake.NamedTable(tx, table); isNamed {
			if record, isKept, err = findTransaction(tx, entry, options.TxnID, scriptOf(ctx)); !isKept && err == nil {
				err = fmt.Errorf("a restore has undone transaction %q, but the script has renamed its table to %q; write to that", options.TxnID, entry.Name)
			}
		}
		result = ResultOf(record, options, true)
		return err
	})
	return result, found, err
}

// firstToLoseName returns the id of the first table from which a later write of the script has taken a name, or "".
func firstToLoseName(tx *meta.Tx, name, script, txnID string) (table string, err error) {
	all, err := tx.NameTxnRecords(name, script+"/")
	own, first := numberInScript(script, txnID), math.MaxInt
	for _, record := range all {
		n := numberInScript(script, record.TxnID)
		if n <= own || n > first || record.Operation == lake.OpUndrop || record.Table == "" {
			continue
		}
		if holds, err := holdsForName(tx, name, record); err != nil {
			return "", err
		} else if holds {
			table, first = record.Table, n
		}
	}
	return table, err
}
