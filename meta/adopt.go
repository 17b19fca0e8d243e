package meta

import "slices"

// Adopt copies a table that has been made in other metadata. Its objects must be in this lake's store.
func (tx *Tx) Adopt(from *Tx, t Table) error {
	for _, kind := range tableKinds {
		all := tableKey(kind, t.ID)
		err := from.kv.Scan(all, all.end(), func(k, stored []byte) error { return tx.kv.Put(slices.Clone(k), slices.Clone(stored)) })
		if err != nil {
			return err
		}
	}
	return tx.PutTable(t)
}
