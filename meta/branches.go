package meta

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"lakefs-mount/internal/storage"
)

// Main is the name of the branch that every lake has. It has no entry, and its id is empty.
const Main = "main"

// ErrNotFound is lake.ErrNotFound. Here it marks the error of a transaction whose branch does not exist.
var ErrNotFound = errors.New("not found")

// Branch is a set of table names. Times are microseconds since 1970.
type Branch struct {
	ID      string `json:"id"` // 32 hex digits
	Name    string `json:"name"`
	From    string `json:"from,omitempty"` // the name that the branch it was made from had
	Created int64  `json:"created"`
	User    string `json:"user,omitempty"`
	// Ancestors hold the branch's name log and name records from before it began, the newest part first. The last is main.
	Ancestors []Era `json:"ancestors,omitempty"`
	// Writes counts the commits, drops and renames that users have made on the branch, other than merges and maintenance.
	Writes int64 `json:"writes,omitempty"`
	// Deleted is set for a branch that has lost its name. Its tables stay until vacuum frees it.
	Deleted int64 `json:"deleted,omitempty"`
}

// Era is all that happened on a branch up to a time.
type Era struct {
	Branch string `json:"branch,omitempty"` // an id
	Until  int64  `json:"until"`
}

// History returns the branch's own era, and then those of its ancestors.
func (b Branch) History() []Era { return slices.Concat([]Era{{b.ID, math.MaxInt64}}, b.Ancestors) }

// HistoryUntil returns the Ancestors of a branch that begins at a moment of b's history.
func (b Branch) HistoryUntil(m Moment) []Era {
	eras := b.History()
	for i := range eras {
		eras[i].Until = min(eras[i].Until, m.Time)
	}
	return eras
}

// HasName reports whether the branch has or had a name, in any letter case.
func (b Branch) HasName(name string) bool { return foldName(b.Name) == foldName(name) }

// IsMain reports whether a branch's name, which may be empty, means main.
func IsMain(name string) bool { return name == "" || foldName(name) == Main }

// scope is the branch on which transactions find table names. lake is the lake's folder, for messages.
type scope struct{ lake, branch string }

// On returns the same metadata, with transactions that find table names on a branch of the lake in a folder.
func (db *DB) On(lake, branch string) *DB {
	if db == nil {
		return nil
	}
	return &DB{db.store, db.guard, scope{lake, branch}}
}

// On returns the same transaction, finding table names on a branch.
func (tx *Tx) On(branch string) *Tx { return &Tx{tx.kv, scope{tx.scope.lake, branch}} }

// Branch returns the branch on which the transaction finds table names.
func (tx *Tx) Branch() (Branch, error) {
	if IsMain(tx.scope.branch) {
		return Branch{Name: Main}, nil
	}
	b, found, err := find[Branch](tx, Branch{Name: tx.scope.branch}.key())
	if err == nil && !found {
		err = storage.Errorf(ErrNotFound, "there is no branch %.140q in %s; list the branches with: lakefs-mount branch %s",
			tx.scope.branch, tx.scope.lake, shellescape.Quote(tx.scope.lake))
	}
	return b, err
}

func (b Branch) key() key {
	if b.Deleted != 0 {
		return tableKey(kindDeletedBranch, b.ID)
	}
	return tableKey(kindBranch, foldName(b.Name))
}

// Branches returns main, and then the other branches ordered by name.
func (tx *Tx) Branches() ([]Branch, error) {
	return collect(tx, []Branch{{Name: Main}}, key{kindBranch}, key{kindBranch + 1}, nil)
}

// DeletedBranches returns the deleted branches that vacuum has not freed.
func (tx *Tx) DeletedBranches() ([]Branch, error) {
	return collectAll[Branch](tx, key{kindDeletedBranch})
}

// AllBranches returns Branches, and then DeletedBranches.
func (tx *Tx) AllBranches() ([]Branch, error) {
	living, err := tx.Branches()
	deleted, deletedErr := tx.DeletedBranches()
	return slices.Concat(living, deleted), cmp.Or(err, deletedErr)
}

// IsBranchFreed reports whether the lake has no branch with an id, not even a deleted one.
func (tx *Tx) IsBranchFreed(id string) (bool, error) {
	branches, err := tx.AllBranches()
	return err == nil && !slices.ContainsFunc(branches, func(b Branch) bool { return b.ID == id }), err
}

// PutBranch stores a branch other than main.
func (tx *Tx) PutBranch(b Branch) error { return tx.put(b.key(), b) }

// ReplaceBranch stores a branch that has been deleted or brought back, in place of its earlier entry.
func (tx *Tx) ReplaceBranch(was, now Branch) error {
	return errors.Join(tx.kv.Delete(was.key()), tx.PutBranch(now))
}

// CountWrite adds one to the Writes of the transaction's branch.
func (tx *Tx) CountWrite() error {
	b, err := tx.Branch()
	if err != nil || b.ID == "" {
		return err
	}
	b.Writes++
	return tx.PutBranch(b)
}

// FreeBranch removes a deleted branch for good. Its tables become dropped tables of no branch, which nothing can undrop.
func (tx *Tx) FreeBranch(b Branch) error {
	tables, err := tx.TablesOf(b)
	for _, t := range tables {
		err = errors.Join(err, tx.DropTable(t, b.Deleted))
	}
	return errors.Join(err, tx.deleteAll(tableKey(kindLakeTag, b.ID)), tx.kv.Delete(b.key()), tx.forgetEras(b.History()))
}

// forgetEras removes the name logs and name records of those eras that are in the history of no branch.
func (tx *Tx) forgetEras(eras []Era) error {
	branches, err := tx.AllBranches()
	isNeeded := map[string]bool{}
	for _, b := range branches {
		for _, era := range b.History() {
			isNeeded[era.Branch] = true
		}
	}
	for _, era := range eras {
		if err == nil && !isNeeded[era.Branch] {
			err = errors.Join(tx.deleteAll(nameRecordsOf(era.Branch)), tx.deleteAll(nameLogOf(era.Branch)))
		}
	}
	return err
}
