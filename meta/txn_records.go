package meta

import (
	"bytes"
	"slices"

	"lakefs-mount/internal/manifest"
)

// TxnRecord finds the result of a table's last write with a transaction id.
func (tx *Tx) TxnRecord(table, txnID string) (c Commit, found bool, err error) {
	return find[Commit](tx, tableKey(kindTxn, table).withText(txnID))
}

// PutTxnRecord stores a write's result under its transaction id. The record is separate from the history, so it outlives vacuum.
func (tx *Tx) PutTxnRecord(table string, c Commit) error {
	return tx.put(tableKey(kindTxn, table).withText(c.TxnID), c)
}

// NameTxnRecord finds the result of a drop, undrop or rename by its table name and transaction id.
func (tx *Tx) NameTxnRecord(name, txnID string) (c Commit, found bool, err error) {
	return find[Commit](tx, nameTxnKey(name, txnID))
}

// NameTxnRecords returns a table name's records whose transaction ids have a prefix. The prefix must end in ASCII.
func (tx *Tx) NameTxnRecords(name, prefix string) ([]Commit, error) {
	all := nameTxnKey(name, prefix)
	return collect[Commit](tx, nil, all, all.end(), nil)
}

// PutNameTxnRecord stores the result of a drop, undrop or rename.
func (tx *Tx) PutNameTxnRecord(name string, c Commit) error {
	return tx.put(nameTxnKey(name, c.TxnID), c)
}

func nameTxnKey(name, txnID string) key {
	return tableKey(kindNameTxn, foldName(name)+"/").withText(txnID)
}

// Restores returns the restore commits among some versions, newest first. It decodes no other commit.
func (tx *Tx) Restores(table string, versions manifest.Span) (restores []Commit, err error) {
	all := tableKey(kindCommit, table)
	err = tx.kv.Scan(all.with(versions.First), all.with(versions.Last+1), func(k, stored []byte) error {
		if !bytes.Contains(stored, []byte(`"restored":`)) { // in a string, the quotes would be escaped
			return nil
		}
		c, err := DecodeEntry[Commit](k, stored)
		if c.Restored != nil {
			restores = append(restores, c)
		}
		return err
	})
	slices.Reverse(restores)
	return restores, err
}
