package meta

import (
	"cmp"
	"math"
)

// NameChange is an entry of a branch's name log: a drop, an undrop, a rename or an import. Commits tell when any other table
// began, so with the log it is known which tables a branch had at a time, and under which names. A branch's log goes on from those
// of its Ancestors. An import is marked Unchanged if its table has a commit that says the same.
type NameChange struct {
	Commit         // Table is the table's id, and NewName the name that it got, if any
	Number  int64  `json:"number"`         // from 1
	Name    string `json:"name,omitempty"` // the name that the table lost, if any
	Origin  string `json:"origin"`
	Created int64  `json:"created"`           // as in Table
	Dropped int64  `json:"dropped,omitempty"` // of an undrop: when the table had been dropped
}

func nameLogOf(branch string) key { return tableKey(kindNameChange, branch+"/") }

// NameLog returns the name changes that were made on the branch with an id, newest first.
func (tx *Tx) NameLog(branch string) ([]NameChange, error) {
	return collectAll[NameChange](tx, nameLogOf(branch))
}

// LogName adds to the name log of a table's branch that a write changes its name from one to another. A table that is dropped,
// or not there yet, has the empty name. Call it before the change is made.
func (tx *Tx) LogName(t Table, from, to string, record Commit) error {
	log := nameLogOf(t.Branch)
	newest, err := collectFirst[NameChange](tx, log, log.end(), 1)
	d, _, droppedErr := tx.DroppedTable(t.ID)
	if err != nil || droppedErr != nil {
		return cmp.Or(err, droppedErr)
	}
	t.fillDefaults()
	record.Table, record.NewName = t.ID, to
	c := NameChange{Commit: record, Number: append(newest, NameChange{})[0].Number + 1, Name: from, Origin: t.Origin, Created: t.Created, Dropped: d.Dropped}
	return tx.put(log.with(math.MaxInt64-c.Number), c)
}
