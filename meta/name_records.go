package meta

import (
	"cmp"
	"errors"
	"strings"
)

// The transaction records of drops, undrops, renames and joint commits are kept by branch and name, as they outlast their tables.
// A branch also has those of its Ancestors from before it began.

// NameRecord is a transaction record that is kept under a table's name, in folded form, or for a joint commit under the empty name.
type NameRecord struct {
	Name string
	JointRecord
}

func nameRecordsOf(branch string) key {
	if branch == "" {
		return key{kindNameTxn}
	}
	return tableKey(kindBranchNameTxn, branch)
}

func nameTxnKey(branch, name, txnID string) key {
	return nameRecordsOf(branch).withText(foldName(name) + "/" + txnID)
}

// NameTxnRecord finds the result of a drop, undrop or rename by its table name and transaction id.
func (tx *Tx) NameTxnRecord(name, txnID string) (_ Commit, found bool, _ error) {
	r, found, err := tx.findNameRecord(name, txnID)
	return r.Commit, found, err
}

// JointRecord finds the result of the last joint commit with a transaction id.
func (tx *Tx) JointRecord(txnID string) (_ JointRecord, found bool, _ error) {
	return tx.findNameRecord("", txnID)
}

func (tx *Tx) findNameRecord(name, txnID string) (_ JointRecord, found bool, _ error) {
	records, err := tx.inheritedRecords(func(branch string) ([]JointRecord, error) {
		r, found, err := find[JointRecord](tx, nameTxnKey(branch, name, txnID))
		if !found {
			return nil, err
		}
		return []JointRecord{r}, nil
	})
	return append(records, JointRecord{})[0], len(records) > 0, err
}

// NameTxnRecords returns a table name's records whose transaction ids have a prefix. The prefix must end in ASCII.
func (tx *Tx) NameTxnRecords(name, prefix string) (commits []Commit, _ error) {
	records, err := tx.inheritedRecords(func(branch string) ([]JointRecord, error) {
		return collectAll[JointRecord](tx, nameTxnKey(branch, name, prefix))
	})
	for _, r := range records {
		commits = append(commits, r.Commit)
	}
	return commits, err
}

// inheritedRecords returns the newest record for each transaction id that read finds in the history of the branch.
func (tx *Tx) inheritedRecords(read func(branch string) ([]JointRecord, error)) (records []JointRecord, _ error) {
	b, err := tx.Branch()
	if err != nil {
		return nil, err
	}
	isKnown := map[string]bool{}
	for _, part := range b.History() {
		stored, err := read(part.Branch)
		for _, r := range stored {
			if r.Time > part.Until || isKnown[r.TxnID] {
				continue
			} else if part.Branch != b.ID {
				err = errors.Join(err, tx.useOwnTables(b, part.Branch, &r))
			}
			isKnown[r.TxnID], records = true, append(records, r)
		}
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

// useOwnTables makes an ancestor's record name a branch's forks of its tables. The ancestor may have been freed, so its tables are
// known only as the Ancestors of the forks or, if they have no version of their own, from its name log.
func (tx *Tx) useOwnTables(b Branch, ancestor string, r *JointRecord) error {
	tables, _, err := tx.tablesWith(b.ID)
	log, logErr := tx.NameLog(ancestor)
	forks := map[string]string{} // by origin, and by the id of any table that it is a fork of
	for _, t := range tables {
		for i := 0; i < len(t.Ancestors) && t.Branch == b.ID; i++ {
			forks[t.Origin], forks[t.Ancestors[i].ID] = t.ID, t.ID
		}
	}
	for _, c := range log {
		forks[c.Table] = forks[c.Origin]
	}
	own := func(id string) string { return cmp.Or(forks[id], id) }
	r.Table = own(r.Table)
	for i := range r.Members {
		r.Members[i].Table = own(r.Members[i].Table)
	}
	return cmp.Or(err, logErr)
}

// PutNameTxnRecord stores the result of a drop, undrop or rename.
func (tx *Tx) PutNameTxnRecord(name string, c Commit) error {
	return tx.putNameRecord(name, JointRecord{Commit: c})
}

// PutJointRecord stores a joint commit's result under its transaction id.
func (tx *Tx) PutJointRecord(r JointRecord) error { return tx.putNameRecord("", r) }

func (tx *Tx) putNameRecord(name string, r JointRecord) error {
	b, err := tx.Branch()
	if err != nil {
		return err
	}
	return tx.put(nameTxnKey(b.ID, name, r.TxnID), r)
}

// NameRecords returns the records in the branch's history, the newest era's first, except for those of some eras.
func (tx *Tx) NameRecords(except ...Era) (records []NameRecord, _ error) {
	b, err := tx.Branch()
	shared := map[string]int64{}
	for _, era := range except {
		shared[era.Branch] = era.Until
	}
	for _, era := range b.History() {
		all, first := nameRecordsOf(era.Branch), len(records)
		if err != nil || era.Until <= shared[era.Branch] {
			continue
		}
		err = tx.kv.Scan(all, all.end(), func(k, stored []byte) error {
			r, err := DecodeEntry[JointRecord](k, stored)
			if name, _, _ := strings.Cut(string(k[len(all):]), "/"); r.Time > shared[era.Branch] && r.Time <= era.Until {
				records = append(records, NameRecord{name, r})
			}
			return err
		})
		for i := first; i < len(records) && err == nil && era.Branch != b.ID; i++ {
			err = tx.useOwnTables(b, era.Branch, &records[i].JointRecord)
		}
	}
	return records, err
}
