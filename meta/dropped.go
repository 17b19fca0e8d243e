package meta

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// Dropped is a table that has lost its name. Its other entries and its files stay until it is Freed.
type Dropped struct {
	Table
	Dropped int64 `json:"dropped"`
	// Freed means that the table can no longer be undropped. This entry stays, so that a backup knows that the table belonged to this lake.
	Freed bool `json:"freed,omitempty"`
}

// HasName reports whether the table had a name, in any letter case.
func (d Dropped) HasName(name string) bool { return foldName(d.Name) == foldName(name) }

// DroppedTables returns the dropped tables of the branch, including the freed ones.
func (tx *Tx) DroppedTables() ([]Dropped, error) {
	b, err := tx.Branch()
	if err != nil {
		return nil, err
	}
	all, err := tx.AllDroppedTables()
	return slices.DeleteFunc(all, func(d Dropped) bool { return d.Branch != b.ID }), err
}

// TablesEver returns the branch's tables, and then its dropped ones, including the freed ones.
func (tx *Tx) TablesEver() ([]Table, error) { return withDropped(tx.Tables, tx.DroppedTables) }

// AllTablesEver is TablesEver for all branches. A dropped table that is not freed comes twice.
func (tx *Tx) AllTablesEver() ([]Table, error) { return withDropped(tx.AllTables, tx.AllDroppedTables) }

func withDropped(readTables func() ([]Table, error), readDropped func() ([]Dropped, error)) ([]Table, error) {
	tables, err := readTables()
	dropped, droppedErr := readDropped()
	for _, d := range dropped {
		tables = append(tables, d.Table)
	}
	return tables, cmp.Or(err, droppedErr)
}

// AllDroppedTables is DroppedTables for all branches, even those that no longer exist.
func (tx *Tx) AllDroppedTables() ([]Dropped, error) { return collectAll[Dropped](tx, key{kindDropped}) }

// DroppedTable finds a dropped table by its id.
func (tx *Tx) DroppedTable(id string) (d Dropped, found bool, err error) {
	return find[Dropped](tx, tableKey(kindDropped, id))
}

// PutDropped stores the entry of a dropped table.
func (tx *Tx) PutDropped(d Dropped) error { return tx.put(tableKey(kindDropped, d.ID), d) }

// DropTable records a table as dropped, and frees its name.
func (tx *Tx) DropTable(t Table, micros int64) error {
	return errors.Join(tx.PutDropped(Dropped{Table: t, Dropped: micros}), tx.kv.Delete(t.nameKey()))
}

// UndropTable brings a dropped table back under t.Name, which must be free.
func (tx *Tx) UndropTable(t Table) error {
	return errors.Join(tx.PutTable(t), tx.kv.Delete(tableKey(kindDropped, t.ID)))
}

// tableKinds are the kinds of key that start with a table id, other than kindDropped and kindInbox.
var tableKinds = []byte{
	kindLive, kindRetired, kindEnded, kindFile, kindNewest, kindSmall, kindChange, kindRun, kindTag, kindGap, kindTxn, kindInstant,
	kindLooseTxn, kindTaken, kindDefinition, kindCommit,
}

// HasEntries reports whether a table has any entry of the tableKinds.
func (tx *Tx) HasEntries(table string) (bool, error) {
	for _, kind := range tableKinds {
		all := tableKey(kind, table)
		if keys, err := tx.firstKeys(all, all.end(), 1); len(keys) > 0 || err != nil {
			return len(keys) > 0, err
		}
	}
	return false, nil
}

// RemoveFreed removes a freed table's entries of the tableKinds, in short transactions. A table of a freed branch loses
// its Dropped entry too, as every branch would otherwise leave one for each table. The branch's link tells that it was there.
// The first table of a family keeps that entry while it has relatives, so that a purge of its name reaches them.
func (db *DB) RemoveFreed(ctx context.Context, t Table, hasRelatives bool) (err error) {
	table := t.ID
	var hasEntries, forgets bool
	err = db.View(ctx, func(tx *Tx) (err error) {
		if hasEntries, err = tx.HasEntries(table); err == nil && t.Branch != "" && (t.StorageID != table || !hasRelatives) {
			forgets, err = tx.IsBranchFreed(t.Branch)
		}
		return err
	})
	for room := 0; (hasEntries || forgets) && room == 0 && err == nil; {
		err = db.Update(ctx, func(tx *Tx) error {
			room = pageEntries
			for i := 0; i < len(tableKinds) && room > 0; i++ {
				all := tableKey(tableKinds[i], table)
				deleted, err := tx.deleteFirst(all, all.end(), room)
				if room -= deleted; err != nil {
					return err
				}
			}
			if room > 0 && forgets {
				return tx.kv.Delete(tableKey(kindDropped, table))
			}
			return nil
		})
	}
	return err
}

// Adopt copies a table from other metadata to the branch, as an import does. The table's objects must already be in this lake's store.
func (tx *Tx) Adopt(from *Tx, t Table) error {
	for _, kind := range tableKinds {
		all := tableKey(kind, t.ID)
		err := from.kv.Scan(all, all.end(), func(k, stored []byte) error { return tx.kv.Put(slices.Clone(k), slices.Clone(stored)) })
		if err != nil {
			return err
		}
	}
	b, err := tx.Branch()
	t.Branch = b.ID
	return errors.Join(err, tx.CountWrite(), tx.PutTable(t))
}

// ReplaceTable is PutTable for a table that may have been dropped. A dropped table stays dropped.
func (tx *Tx) ReplaceTable(t Table) error {
	d, isDropped, err := tx.DroppedTable(t.ID)
	if err != nil {
		return err
	} else if isDropped {
		d.Table = t
		return tx.PutDropped(d)
	}
	return tx.PutTable(t)
}
