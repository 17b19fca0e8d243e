package meta

import (
	"bytes"
	"slices"

	"lakefs-mount/internal/manifest"
)

// Receipt finds the result of the last write that had a transaction id.
func (tx *Tx) Receipt(table, txnID string) (c Commit, found bool, err error) {
	return find[Commit](tx, tableKey(kindReceipt, table).withText(txnID))
}

// PutReceipt stores a write's result under its transaction id, apart from the history.
func (tx *Tx) PutReceipt(table string, c Commit) error {
	return tx.put(tableKey(kindReceipt, table).withText(c.TxnID), c)
}

// NameReceipt finds the result of the drop, undrop or rename of a name that had a transaction id.
func (tx *Tx) NameReceipt(name, txnID string) (c Commit, found bool, err error) {
	return find[Commit](tx, nameReceiptKey(name, txnID))
}

// NameReceipts returns those of a name whose transaction ids have a prefix, which ends in ASCII.
func (tx *Tx) NameReceipts(name, prefix string) ([]Commit, error) {
	all := nameReceiptKey(name, prefix)
	return collect[Commit](tx, nil, all, all.end(), nil)
}

// PutNameReceipt stores such a result.
func (tx *Tx) PutNameReceipt(name string, c Commit) error {
	return tx.put(nameReceiptKey(name, c.TxnID), c)
}

func nameReceiptKey(name, txnID string) key {
	return tableKey(kindNameReceipt, foldName(name)+"/").withText(txnID)
}

// Restores returns the commits of the restores among some versions, newest first. It decodes no other commit.
func (tx *Tx) Restores(table string, versions manifest.Span) (restores []Commit, err error) {
	all := tableKey(kindCommit, table)
	err = tx.kv.Scan(all.with(versions.First), all.with(versions.Last+1), func(k, stored []byte) error {
		if !bytes.Contains(stored, []byte(`"restored":`)) { // in a string, the quotes would be escaped
			return nil
		}
		c, err := decode[Commit](k, stored)
		if c.Restored != nil {
			restores = append(restores, c)
		}
		return err
	})
	slices.Reverse(restores)
	return restores, err
}
