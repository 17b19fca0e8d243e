package write

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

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

// ResultUnderOldName finds the result of a script's write to a table that the script later dropped or renamed. When the
// script is run again, that write must not go to the table that has the name now.
func ResultUnderOldName(ctx context.Context, l *lake.Lake, name string, options Options) (result Result, found bool, err error) {
	err = l.View(ctx, func(tx *meta.Tx) error {
		table, err := firstToLoseName(tx, name, scriptOf(ctx), options.TxnID)
		if found = table != ""; !found {
			return err
		}
		record, isKept, err := tx.TxnRecord(table, options.TxnID)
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
