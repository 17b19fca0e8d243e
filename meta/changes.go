package meta

import (
	"fmt"
	"math"

	"lakefs-mount/internal/manifest"
)

// PutChanges stores the row changes of a commit. It leaves out the files' bounds, which their manifest entries have.
func (tx *Tx) PutChanges(table string, version int64, changes []manifest.Selection) (err error) {
	for i := 0; i < len(changes) && err == nil; i++ {
		change := changes[i]
		change.File.Bounds, change.File.Growth = nil, nil
		err = tx.put(tableKey(kindChange, table).with(version, int64(i)), change)
	}
	return err
}

// DeleteChanges removes the row changes of a commit.
func (tx *Tx) DeleteChanges(table string, version int64) error {
	all := tableKey(kindChange, table)
	_, err := tx.deleteFirst(all.with(version), all.with(version+1), math.MaxInt)
	return err
}

// Changes returns the row changes of a commit, in the order in which they were stored.
func (tx *Tx) Changes(t Table, c Commit) ([]manifest.Selection, error) {
	all := tableKey(kindChange, t.OwnerOf(c.Version))
	changes, err := collect[manifest.Selection](tx, nil, all.with(c.Version), all.with(c.Version+1), nil)
	want := c.Inserted + 2*c.Updated + c.Deleted
	// A lost entry has no checksum to fail, so the changes are checked against the commit's counts.
	for _, change := range changes {
		want -= change.Rows
	}
	if err == nil && want != 0 {
		err = fmt.Errorf("%w: the changes of v%d of %s do not add up", errDamaged, c.Version, t.Name)
	}
	return changes, err
}

// StackedRun is a run of a key index. The runs of a version form a linked list that shares its tail with older versions.
type StackedRun struct {
	manifest.IndexRun
	Number int64 `json:"number"`          // from 1
	Below  int64 `json:"below,omitempty"` // the number of the next older run
	// Salvaged means that the run has lost entries to damage. A restore of a version that has this run rebuilds the index from the rows.
	Salvaged bool `json:"salvaged,omitempty"`
}

// WithRun returns the same list entry for the first of runs. If there are no runs, the entry is empty.
func (r StackedRun) WithRun(runs []manifest.IndexRun) StackedRun {
	if r.IndexRun = (manifest.IndexRun{}); len(runs) > 0 {
		r.IndexRun = runs[0]
	}
	return r
}

// PutRun stores a run.
func (tx *Tx) PutRun(table string, r StackedRun) error {
	return tx.put(tableKey(kindRun, table).with(r.Number), r)
}

// DeleteRun removes a run that no version needs.
func (tx *Tx) DeleteRun(table string, number int64) error {
	return tx.kv.Delete(tableKey(kindRun, table).with(number))
}

// Run returns a run that a kept version of a table has.
func (tx *Tx) Run(t Table, number int64) (StackedRun, error) {
	return get[StackedRun](tx, tableKey(kindRun, t.OwnerOfRun(number)).with(number))
}

// Runs returns the key index of a commit, newest run first. A run that a purge or a repair has emptied has no object.
func (tx *Tx) Runs(t Table, c Commit) (runs []StackedRun, err error) {
	if c.TopRun == 0 && c.Rows > 0 {
		return nil, fmt.Errorf("%w: v%d has rows but no index", errDamaged, c.Version)
	}
	for number := c.TopRun; number != 0 && err == nil; {
		var r StackedRun
		r, err = tx.Run(t, number)
		runs, number = append(runs, r), r.Below
	}
	return runs, err
}
