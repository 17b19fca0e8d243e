package meta

import (
	"bytes"
	"slices"

	"lakefs-mount/internal/manifest"
)

// TxnRecord finds the result of the last write that had a transaction id.
func (tx *Tx) TxnRecord(table, txnID string) (c Commit, found bool, err error) {
	return find[Commit](tx, tableKey(kindTxn, table).withText(txnID))
}

// PutTxnRecord stores a write's result under its transaction id, apart from the history.
func (tx *Tx) PutTxnRecord(table string, c Commit) error {
	return tx.put(tableKey(kindTxn, table).withText(c.TxnID), c)
}

// NameTxnRecord finds the result of the drop, undrop or rename of a name that had a transaction id.
func (tx *Tx) NameTxnRecord(name, txnID string) (c Commit, found bool, err error) {
	return find[Commit](tx, nameTxnKey(name, txnID))
}

// NameTxnRecords returns those of a name whose transaction ids have a prefix, which ends in ASCII.
func (tx *Tx) NameTxnRecords(name, prefix string) ([]Commit, error) {
	all := nameTxnKey(name, prefix)
	return collect[Commit](tx, nil, all, all.end(), nil)
}

// PutNameTxnRecord stores such a result.
func (tx *Tx) PutNameTxnRecord(name string, c Commit) error {
	return tx.put(nameTxnKey(name, c.TxnID), c)
}

func nameTxnKey(name, txnID string) key {
	return tableKey(kindNameTxn, foldName(name)+"/").withText(txnID)
}

// Restores returns the commits of the restores among some versions, newest first. It decodes no other commit.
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
