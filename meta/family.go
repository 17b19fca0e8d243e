package meta

import (
	"bytes"
	"slices"
)

// rootKinds are the kinds of key under which a Table is stored.
var rootKinds = []byte{kindTable, kindBranchTable, kindDropped}

// AllTables returns every table that is not freed: those of all branches, deleted or not, and then the dropped ones.
func (tx *Tx) AllTables() ([]Table, error) { return tx.tablesWith("", false) }

// Family returns those of AllTables that share a storage id.
func (tx *Tx) Family(storageID string) ([]Table, error) { return tx.family(storageID, false) }

// FreedOf returns the freed tables of a family.
func (tx *Tx) FreedOf(storageID string) ([]Table, error) { return tx.family(storageID, true) }

func (tx *Tx) family(storageID string, freed bool) ([]Table, error) {
	tables, err := tx.tablesWith(storageID, freed)
	return slices.DeleteFunc(tables, func(t Table) bool { return t.StorageID != storageID }), err
}

// TableByID finds one of AllTables.
func (tx *Tx) TableByID(id string) (_ Table, found bool, _ error) {
	tables, err := tx.tablesWith(id, false)
	if i := slices.IndexFunc(tables, func(t Table) bool { return t.ID == id }); i >= 0 && err == nil {
		return tables[i], true, nil
	}
	return Table{}, false, err
}

// Current is TableByID for an earlier entry of the table. It searches only if the table has lost that name.
func (tx *Tx) Current(was Table) (_ Table, found bool, _ error) {
	if t, _, err := find[Table](tx, was.nameKey()); t.ID == was.ID || err != nil {
		return t, err == nil, err
	}
	return tx.TableByID(was.ID)
}

// tablesWith returns the freed tables, or the others, whose entries contain a text. It verifies the others without decoding them.
func (tx *Tx) tablesWith(text string, freed bool) (tables []Table, err error) {
	wanted := []byte(text)
	for i := 0; i < len(rootKinds) && err == nil; i++ {
		err = tx.kv.Scan(key{rootKinds[i]}, key{rootKinds[i] + 1}, func(k, stored []byte) error {
			if !bytes.Contains(stored, wanted) && isIntact(k, stored) {
				return nil
			}
			d, err := DecodeEntry[Dropped](k, stored)
			if d.Freed == freed {
				tables = append(tables, d.Table)
			}
			return err
		})
	}
	return tables, err
}
