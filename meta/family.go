package meta

import (
	"bytes"
	"slices"
)

// rootKinds are the kinds of key under which a Table is stored.
var rootKinds = []byte{kindTable, kindBranchTable, kindDropped}

// AllTables returns every table that is not freed: those of all branches, deleted or not, and then the dropped ones.
func (tx *Tx) AllTables() ([]Table, error) {
	tables, _, err := tx.tablesWith("")
	return tables, err
}

// Family returns those of AllTables that share a storage id.
func (tx *Tx) Family(storageID string) ([]Table, error) {
	tables, _, err := tx.FamilyAndFreed(storageID)
	return tables, err
}

// FamilyAndFreed is Family, and also returns the family's freed tables.
func (tx *Tx) FamilyAndFreed(storageID string) (tables, freed []Table, err error) {
	tables, freed, err = tx.tablesWith(storageID)
	isOther := func(t Table) bool { return t.StorageID != storageID }
	return slices.DeleteFunc(tables, isOther), slices.DeleteFunc(freed, isOther), err
}

// TableByID finds one of AllTables.
func (tx *Tx) TableByID(id string) (_ Table, found bool, _ error) {
	if d, isDropped, err := tx.DroppedTable(id); isDropped && !d.Freed || err != nil {
		return d.Table, err == nil, err
	}
	tables, _, err := tx.tablesWith(id)
	if i := slices.IndexFunc(tables, func(t Table) bool { return t.ID == id }); i >= 0 && err == nil {
		return tables[i], true, nil
	}
	return Table{}, false, err
}

// UsesID reports whether a table has an id, or descends from a table that had it, or keeps its objects under it.
func (tx *Tx) UsesID(id string) (bool, error) {
	tables, freed, err := tx.tablesWith(id)
	return len(tables)+len(freed) > 0, err
}

// Current is TableByID for an earlier entry of the table. It searches only if the table has lost that name.
func (tx *Tx) Current(was Table) (_ Table, found bool, _ error) {
	if t, _, err := find[Table](tx, was.nameKey()); t.ID == was.ID || err != nil {
		return t, err == nil, err
	}
	return tx.TableByID(was.ID)
}

// tablesWith returns the tables whose entries contain a text. It verifies the other entries without decoding them.
func (tx *Tx) tablesWith(text string) (tables, freed []Table, err error) {
	wanted := []byte(text)
	for i := 0; i < len(rootKinds) && err == nil; i++ {
		err = tx.kv.Scan(key{rootKinds[i]}, key{rootKinds[i] + 1}, func(k, stored []byte) error {
			if !bytes.Contains(stored, wanted) && isIntact(k, stored) {
				return nil
			}
			d, err := DecodeEntry[Dropped](k, stored)
			if d.Freed {
				freed = append(freed, d.Table)
			} else {
				tables = append(tables, d.Table)
			}
			return err
		})
	}
	return tables, freed, err
}
