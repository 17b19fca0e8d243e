package meta

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// The first byte of each kind of key.
const (
	kindTable      = 't' // name
	kindDropped    = 'g' // table id
	kindCommit     = 'c' // table id, version
	kindDefinition = 's' // table id, version
	kindTxn        = 'x' // table id, transaction id
	kindNameTxn    = 'y' // name, a slash, transaction id
	kindLive       = 'l' // table id, from, seq
	kindRetired    = 'r' // table id, fork, from, seq, to
	kindFile       = 'f' // table id, seq, from
	kindNewest     = 'n' // table id, seq
	kindChange     = 'd' // table id, version, number
	kindRun        = 'i' // table id, number
	kindSmall      = 'p' // table id, partition, seq from the greatest down
	kindTag        = 'a' // table id, name
	kindGap        = 'v' // table id, last version
	kindInstant    = 'h' // table id, version
	kindInbox      = 'w' // table id, folder id
	kindOwner      = 'o'
	kindPurges     = 'z'
	kindBackup     = 'b'

	kindInline      = 'O' // an object's name
	kindInlineBytes = 'q'
	kindInlineFreed = 'Q'
)

// Table is the root entry of a table, stored under its name.
type Table struct {
	ID string `json:"id"` // 32 hex digits; the keys of the table's other entries start with it
	// StorageID names the folder of the table's objects. It equals ID, as no two tables share objects yet.
	StorageID string `json:"storage_id"`
	Name      string `json:"name"`
	Created   int64  `json:"created"`  // the time of version 0
	Head      int64  `json:"head"`     // the newest version
	LastSeq   int64  `json:"last_seq"` // the Seq of the newest file
	LastRun   int64  `json:"last_run,omitempty"`
	// Horizon is how far vacuum has come. Earlier versions may be gone.
	Horizon int64 `json:"horizon,omitempty"`
	// TombstonesFrom is the first version whose tombstones still count. Vacuum raises it only under the option tombstone-retain.
	TombstonesFrom int64 `json:"tombstones_from,omitempty"`
	// Purges counts the table's purges. While it stays the same, no version's content changes.
	Purges int64 `json:"purges,omitempty"`
	// First is the oldest version that has a commit. Only an import starts above 0, after a gap.
	First int64 `json:"first,omitempty"`
	// Attachment is set if the table is attached. Its own entries then describe an empty v0.
	Attachment *Attachment `json:"source,omitempty"`
}

func nameKey(name string) key { return tableKey(kindTable, foldName(name)) }

func foldName(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// Table finds a table by its name in any letter case.
func (tx *Tx) Table(name string) (t Table, found bool, err error) {
	return find[Table](tx, nameKey(name))
}

// Tables returns all tables, ordered by name.
func (tx *Tx) Tables() ([]Table, error) {
	return collectAll[Table](tx, key{kindTable})
}

// PutTable stores a table's entry.
func (tx *Tx) PutTable(t Table) error {
	t.StorageID = cmp.Or(t.StorageID, t.ID)
	return tx.put(nameKey(t.Name), t)
}

func (t Table) checkSupported() error {
	if t.StorageID != t.ID {
		return fmt.Errorf("the table %s shares the files of another table, which this release does not support; upgrade lakefs-mount", t.Name)
	}
	return nil
}

// RenameTable moves a table's entry to a new name. The name must be free, or differ from the old name only in letter case.
func (tx *Tx) RenameTable(t Table, name string) error {
	if err := tx.kv.Delete(nameKey(t.Name)); err != nil {
		return err
	}
	t.Name = name
	return tx.PutTable(t)
}

// Attachment names the Delta or Hudi table that an attached table shows.
type Attachment struct {
	Format      string `json:"format"` // "delta" or "hudi"
	Path        string `json:"path"`
	MetaColumns bool   `json:"meta_columns,omitempty"`
}

// Instants returns the instant index of an attached Hudi table: one text for each version.
func (tx *Tx) Instants(table string) ([]string, error) {
	return collectAll[string](tx, tableKey(kindInstant, table))
}

// PutInstants stores entries of the instant index, from the version first on.
func (tx *Tx) PutInstants(table string, first int64, names []string) (err error) {
	for i, name := range names {
		err = errors.Join(err, tx.put(tableKey(kindInstant, table).with(first+int64(i)), name))
	}
	return err
}
