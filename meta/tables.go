package meta

import (
	"cmp"
	"errors"
	"strings"
)

// The first byte of each kind of key.
const (
	kindTable      = 't' // name
	kindDropped    = 'g' // table id
	kindEnded      = 'e' // table id, seq
	kindCommit     = 'c' // table id, version
	kindDefinition = 's' // table id, version
	kindTxn        = 'x' // table id, transaction id
	kindLooseTxn   = 'L' // table id, version, transaction id
	kindTaken      = 'M' // table id, the id of a merge's source table
	kindNameTxn    = 'y' // name, a slash, transaction id
	kindLive       = 'l' // table id, from, seq
	kindRetired    = 'r' // table id, node, from, seq, to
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

	kindBranch        = 'm' // name
	kindDeletedBranch = 'X' // branch id
	kindBranchTable   = 'u' // branch id, name
	kindBranchNameTxn = 'Y' // branch id, name, a slash, transaction id
	kindLakeTag       = 'T' // branch id, a slash, name
	kindNameChange    = 'V' // branch id, a slash, number from the greatest down
	kindLink          = 'j' // number from the greatest down
	kindPoint         = 'k' // links, time, branch id

	kindInline      = 'O' // an object's name
	kindInlineBytes = 'q'
	kindInlineFreed = 'Q'
)

// Table is the root entry of a table, stored under its name.
type Table struct {
	ID string `json:"id"` // 32 hex digits; the keys of the table's other entries start with it
	// StorageID names the folder of the table's objects. The tables that share it, by forks and clones, are a family.
	StorageID string `json:"storage_id"`
	// Origin is the same for a table on all branches, whatever its name there. It is the ID of the first of them.
	Origin string `json:"origin,omitempty"`
	// Ancestors hold the history of a fork from before it began, the newest part first.
	Ancestors []Ancestor `json:"ancestors,omitempty"`
	Branch    string     `json:"branch,omitempty"` // an id; empty for main
	Name      string     `json:"name"`
	Created   int64      `json:"created"`  // the time of version 0
	Head      int64      `json:"head"`     // the newest version
	LastSeq   int64      `json:"last_seq"` // the Seq of the newest file
	LastRun   int64      `json:"last_run,omitempty"`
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

// namesOf returns the prefix of the keys of a branch's tables.
func namesOf(branch string) key {
	if branch == "" {
		return key{kindTable}
	}
	return tableKey(kindBranchTable, branch)
}

func (t Table) nameKey() key { return namesOf(t.Branch).withText(foldName(t.Name)) }

func foldName(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// Table finds a table of the branch by its name in any letter case.
func (tx *Tx) Table(name string) (t Table, found bool, err error) {
	b, err := tx.Branch()
	if err != nil {
		return t, false, err
	}
	return find[Table](tx, Table{Branch: b.ID, Name: name}.nameKey())
}

// Tables returns the tables of the branch, ordered by name.
func (tx *Tx) Tables() ([]Table, error) {
	b, err := tx.Branch()
	if err != nil {
		return nil, err
	}
	return tx.TablesOf(b)
}

// TablesOf returns the tables of any branch, even a deleted one, ordered by name.
func (tx *Tx) TablesOf(b Branch) ([]Table, error) { return collectAll[Table](tx, namesOf(b.ID)) }

// PutTable stores a table's entry on the table's own branch.
func (tx *Tx) PutTable(t Table) error {
	t.fillDefaults()
	return tx.put(t.nameKey(), t)
}

func (t *Table) fillDefaults() {
	t.StorageID, t.Origin = cmp.Or(t.StorageID, t.ID), cmp.Or(t.Origin, t.ID)
}

// RenameTable moves a table's entry to a new name. The name must be free, or differ from the old name only in letter case.
func (tx *Tx) RenameTable(t Table, name string) error {
	if err := tx.kv.Delete(t.nameKey()); err != nil {
		return err
	}
	t.Name = name
	return tx.PutTable(t)
}

// Attachment names the Delta, Hudi or Iceberg table that an attached table shows.
type Attachment struct {
	Format      string `json:"format"` // "delta", "hudi" or "iceberg"
	Path        string `json:"path"`
	MetaColumns bool   `json:"meta_columns,omitempty"`
}

// Instants returns the instant index of an attached Hudi or Iceberg table: one text for each version.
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
