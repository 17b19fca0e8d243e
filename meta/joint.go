package meta

import "strings"

// JointRecord is the transaction record of a joint commit, which changes several tables at once. Its Commit has no version and no counts.
type JointRecord struct {
	Commit
	Members []Member `json:"members,omitempty"`
}

// Member is what a joint commit did to one table. Its Commit has the table's id, and no message.
type Member struct {
	Commit
	Name string `json:"name"` // the table's name before the commit
}

// JointRecord finds the result of the last joint commit with a transaction id. It is kept under the empty name, which no table has.
func (tx *Tx) JointRecord(txnID string) (r JointRecord, found bool, err error) {
	k, err := tx.nameTxnKey("", txnID)
	if err != nil {
		return r, false, err
	}
	return find[JointRecord](tx, k)
}

// PutJointRecord stores a joint commit's result under its transaction id.
func (tx *Tx) PutJointRecord(r JointRecord) error {
	k, err := tx.nameTxnKey("", r.TxnID)
	if err != nil {
		return err
	}
	return tx.put(k, r)
}

// NameRecord is a transaction record that is kept under a table's name, in folded form, or for a joint commit under the empty name.
type NameRecord struct {
	Name string
	JointRecord
}

// NameRecords returns all such records of the branch.
func (tx *Tx) NameRecords() (records []NameRecord, err error) {
	all, err := tx.nameTxnKey("", "")
	if err != nil {
		return nil, err
	}
	all = all[:len(all)-len("/")]
	err = tx.kv.Scan(all, all.end(), func(k, stored []byte) error {
		r, err := DecodeEntry[JointRecord](k, stored)
		name, _, _ := strings.Cut(string(k[len(all):]), "/")
		records = append(records, NameRecord{name, r})
		return err
	})
	return records, err
}
