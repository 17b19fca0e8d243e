package write

import (
	"errors"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/meta"
)

// rename is a change of one table's name in a joint commit.
type rename struct {
	entry     meta.Table
	operation string      // a drop, an undrop or a rename
	to        string      // "" for a drop
	record    meta.Commit // set by plan
}

// Drop drops a table of the joint commit's branch. The caller has locked the table.
func (j *Joint) Drop(entry meta.Table) { j.addRename(entry, lake.OpDrop, "") }

// Undrop brings a dropped table back under a name. A Txn that writes to it as well must find it ByID.
func (j *Joint) Undrop(entry meta.Table, as string) { j.addRename(entry, lake.OpUndrop, as) }

// Rename gives a locked table another name. All names move at once, so tables may swap theirs.
func (j *Joint) Rename(entry meta.Table, to string) { j.addRename(entry, lake.OpRename, to) }

func (j *Joint) addRename(entry meta.Table, operation, to string) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.renames = append(j.renames, rename{entry: entry, operation: operation, to: to})
}

// freesName reports whether the joint commit takes the name from the table with an id. j may be nil.
func (j *Joint) freesName(id string) bool {
	if j == nil {
		return false
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return slices.ContainsFunc(j.renames, func(r rename) bool { return r.entry.ID == id })
}

// checkNameFree fails if a table has a name, unless a joint commit is about to take it away. j may be nil.
func checkNameFree(tx *meta.Tx, name string, j *Joint) error {
	other, isTaken, err := tx.Table(name)
	if err == nil && isTaken && !j.freesName(other.ID) {
		err = lake.Errorf(lake.ErrExists, "there is a table %q, so nothing was changed; first drop or rename that one", other.Name)
	}
	return err
}

// plan checks that the table is still as the caller found it, and that its new name will be free.
func (r *rename) plan(tx *meta.Tx, j *Joint, record meta.Commit) (m meta.Member, err error) {
	entry, err := lake.FindByID(tx, r.entry.ID)
	if err != nil && !errors.Is(err, lake.ErrNotFound) {
		return m, err
	}
	_, isDropped, err := tx.DroppedTable(r.entry.ID)
	if err != nil {
		return m, err
	} else if entry.Name != r.entry.Name || isDropped != (r.operation == lake.OpUndrop) {
		return m, lake.NotFound("%s has been dropped, undropped, renamed or freed meanwhile, so nothing was changed; try again", r.entry.Name)
	}
	if r.to != "" {
		if err := checkNameFree(tx, r.to, j); err != nil {
			return m, err
		}
	}
	head, err := tx.Commit(entry, entry.Head)
	record.Operation, record.Table, record.Version, record.Rows = r.operation, entry.ID, head.Version, head.Rows
	for _, p := range j.proposals {
		if p.txn.Table.ID == entry.ID {
			record.Version, record.Rows = p.change.commit.Version, p.change.commit.Rows
		}
	}
	if r.to == "" {
		record.Rows = 0 // as for a drop on its own
	} else if r.to != entry.Name {
		record.NewName = r.to
	}
	r.record, record.Message = record, ""
	return meta.Member{Commit: record, Name: entry.Name}, err
}

// takeName logs the change, and drops the table unless it is dropped. It returns the table's entry.
func (r *rename) takeName(tx *meta.Tx) (meta.Table, error) {
	entry, _, err := tx.Current(r.entry)
	if err != nil {
		return entry, err
	}
	if r.operation == lake.OpUndrop {
		return entry, tx.LogName(entry, "", r.to, r.record)
	}
	return entry, errors.Join(tx.LogName(entry, entry.Name, r.to, r.record), tx.DropTable(entry, r.record.Time))
}

// moveNames first takes all the old names away, by dropping their tables, and then undrops those that get a name.
func (j *Joint) moveNames(tx *meta.Tx) (err error) {
	entries := make([]meta.Table, len(j.renames))
	for i := 0; i < len(j.renames) && err == nil; i++ {
		if entries[i], err = j.renames[i].takeName(tx); err == nil && j.Record.Operation != lake.OpMerge {
			err = tx.CountWrite()
		}
	}
	for i, r := range j.renames {
		if entries[i].Name = r.to; r.to != "" && err == nil {
			if err = checkNameFree(tx, r.to, nil); err == nil {
				err = tx.UndropTable(entries[i])
			}
		}
	}
	return err
}
