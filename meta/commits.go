package meta

import (
	"bytes"
	"cmp"
	"slices"

	"lakefs-mount/internal/manifest"
)

// Commit is the commit record of one version, or a transaction record. Times are microseconds since 1970.
type Commit struct {
	ID         string   `json:"id"` // random, so a writer whose outcome is unknown can recognize its own commit
	Version    int64    `json:"version"`
	Time       int64    `json:"time"`
	Operation  string   `json:"operation"`
	Inserted   int64    `json:"inserted,omitempty"`
	Updated    int64    `json:"updated,omitempty"`
	Deleted    int64    `json:"deleted,omitempty"`
	Stale      int64    `json:"stale,omitempty"`
	Rows       int64    `json:"rows"`
	TopRun     int64    `json:"top_run,omitempty"` // the number of the newest run of the key index
	Definition int64    `json:"definition"`        // the version of the definition in force
	Message    string   `json:"message,omitempty"`
	User       string   `json:"user,omitempty"`
	TxnID      string   `json:"txn_id,omitempty"`
	Sources    []string `json:"sources,omitempty"`
	Predicate  string   `json:"predicate,omitempty"`
	Altered    []string `json:"altered,omitempty"`
	Instant    string   `json:"instant,omitempty"`
	Restored   *int64   `json:"restored,omitempty"`
	Purged     int64    `json:"purged,omitempty"`
	FilesIn    int      `json:"files_in,omitempty"`
	FilesOut   int      `json:"files_out,omitempty"`
	Merged     *Merged  `json:"merged,omitempty"`
	// Snapshot is set if an engine made the commit through the catalog.
	Snapshot *Snapshot `json:"snapshot,omitempty"`
	// SameAs is set for a merge into a table that had no changes of its own. It is a version that has the same rows and columns.
	SameAs *VersionID `json:"same_as,omitempty"`
	// Unchanged is set only in the transaction record of a write that made no version.
	Unchanged bool `json:"unchanged,omitempty"`
	// Earlier is set only in a transaction record. It lists the versions of earlier writes with this id that a restore has undone.
	Earlier []int64 `json:"earlier,omitempty"`
	// Table is an id. It is set only in the transaction record of a drop, an undrop or a rename. NewName is set only for a rename.
	Table   string `json:"table,omitempty"`
	NewName string `json:"new_name,omitempty"`
}

// Merged is what a merge took in: a branch, by the name that it had, and the version that the table had there.
type Merged struct {
	Branch  string `json:"branch"`
	Version int64  `json:"version"`
}

// Snapshot is what an engine has said of its own commit, and expects to find in the table's Iceberg metadata.
type Snapshot struct {
	ID int64 `json:"id,string"`
	// Summary has the engine's own keys, such as the checkpoint by which a streaming job commits each row once.
	Summary map[string]string `json:"summary,omitempty"`
}

// VersionID names a version on all branches, by the id of the table that made it.
type VersionID struct {
	Table   string `json:"table"`
	Version int64  `json:"version"`
}

// Commit returns the commit of a version that exists.
func (tx *Tx) Commit(t Table, version int64) (Commit, error) {
	return get[Commit](tx, tableKey(kindCommit, t.OwnerOf(version)).with(version))
}

// PutCommit stores a commit.
func (tx *Tx) PutCommit(table string, c Commit) error {
	return tx.put(tableKey(kindCommit, table).with(c.Version), c)
}

// TxnRecord finds the result of a table's last write with a transaction id.
func (tx *Tx) TxnRecord(t Table, txnID string) (c Commit, found bool, err error) {
	if c, found, err = find[Commit](tx, tableKey(kindTxn, t.ID).withText(txnID)); found || err != nil || !t.isFork() {
		return c, found, err
	}
	if c, found, err = tx.TxnRecord(t.parent(), txnID); !found {
		return c, false, err
	}
	return tx.inheritRecord(t.parent(), c)
}

// inheritRecord returns a transaction record of an ancestor as it was at the fork, if its write came before that.
func (tx *Tx) inheritRecord(ancestor Table, record Commit) (_ Commit, found bool, _ error) {
	if record.Unchanged && record.Version < ancestor.Head {
		return record, true, nil
	}
	versions := slices.DeleteFunc(append(slices.Clone(record.Earlier), record.Version), func(v int64) bool { return v > ancestor.Head })
	for i, version := range slices.Backward(versions) {
		if c, err := tx.Commit(ancestor, version); err != nil || c.TxnID == record.TxnID { // otherwise the write made no version
			c.Earlier = versions[:i]
			return c, err == nil, err
		} else if version == record.Version && c.ID == record.ID { // a merge has brought the record
			return record, true, nil
		}
	}
	return Commit{}, false, nil
}

// PutTxnRecord stores a write's result under its transaction id. The record is separate from the history, so it outlives vacuum.
func (tx *Tx) PutTxnRecord(table string, c Commit) error {
	return tx.put(tableKey(kindTxn, table).withText(c.TxnID), c)
}

// PutLooseTxnID notes a transaction record that the commit of its version does not name, so that Walk.TxnIDs finds it.
func (tx *Tx) PutLooseTxnID(table string, c Commit) error {
	return tx.put(tableKey(kindLooseTxn, table).with(c.Version).withText(c.TxnID), nil)
}

// Taken returns the last version of another table whose transaction records a merge has given to a table.
func (tx *Tx) Taken(table, source string) (version int64, found bool, _ error) {
	return find[int64](tx, tableKey(kindTaken, table).withText(source))
}

// PutTaken stores what Taken returns.
func (tx *Tx) PutTaken(table, source string, version int64) error {
	return tx.put(tableKey(kindTaken, table).withText(source), version)
}

// Restores returns the restore commits among some versions, newest first. It decodes no other commit.
func (tx *Tx) Restores(t Table, versions manifest.Span) (restores []Commit, err error) {
	note := func(k, stored []byte) error {
		if !bytes.Contains(stored, []byte(`"restored":`)) { // in a string, the quotes would be escaped
			return nil
		}
		c, err := DecodeEntry[Commit](k, stored)
		if c.Restored != nil {
			restores = append(restores, c)
		}
		return err
	}
	for from, to := range versionRanges(kindCommit, t, versions) {
		err = cmp.Or(err, tx.kv.Scan(from, to, note))
	}
	slices.Reverse(restores)
	return restores, err
}

// Tag names a version.
type Tag struct {
	Name    string `json:"name"`
	Version int64  `json:"version"`
	Time    int64  `json:"time"` // when it was set
	User    string `json:"user,omitempty"`
	Message string `json:"message,omitempty"`
}

func tagKey(table, name string) key { return tableKey(kindTag, table).withText(name) }

// Tag finds a tag by its exact name.
func (tx *Tx) Tag(table, name string) (t Tag, found bool, err error) {
	return find[Tag](tx, tagKey(table, name))
}

// Tags returns a table's tags, ordered by name.
func (tx *Tx) Tags(table string) ([]Tag, error) {
	return collectAll[Tag](tx, tableKey(kindTag, table))
}

// PutTag stores a tag.
func (tx *Tx) PutTag(table string, t Tag) error { return tx.put(tagKey(table, t.Name), t) }

// DeleteTag removes a tag.
func (tx *Tx) DeleteTag(table, name string) error { return tx.kv.Delete(tagKey(table, name)) }
