package inventory

import (
	"cmp"

	"lakefs-mount/meta"
)

// Place says where a table is.
type Place struct {
	Branch  meta.Branch // has no name if vacuum has freed it
	Dropped int64       // the time of the drop, or 0
}

// Places returns the place of each of some tables.
func Places(tx *meta.Tx, tables []meta.Table) ([]Place, error) {
	all, err := tx.AllBranches()
	branches := map[string]meta.Branch{}
	for _, b := range all {
		branches[b.ID] = b
	}
	places := make([]Place, len(tables))
	for i, t := range tables {
		d, _, droppedErr := tx.DroppedTable(t.ID)
		places[i], err = Place{branches[t.Branch], d.Dropped}, cmp.Or(err, droppedErr)
	}
	return places, err
}

// ByFamily groups some tables by their storage ids, in the order in which those first occur.
func ByFamily(tables []meta.Table) (families [][]meta.Table) {
	places := map[string]int{}
	for _, t := range tables {
		if _, isKnown := places[t.StorageID]; !isKnown {
			places[t.StorageID], families = len(families), append(families, nil)
		}
		families[places[t.StorageID]] = append(families[places[t.StorageID]], t)
	}
	return families
}
