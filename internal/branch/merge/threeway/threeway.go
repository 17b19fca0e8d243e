// Package threeway has what a merge and its row merges share: the three sides of a table, the preference, and conflicts.
//
// Package merge works out the merged columns, and shows every side in them. A row merge then sees three sets of rows with one
// layout. It notes its result in the target's edit.Revision, and package merge makes a version of that.
package threeway

import (
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/meta"
)

// Table is one table whose rows the source may have changed.
type Table struct {
	Base, Source, Target Side
	// Definition has the merged columns, with the field ids that they have on the target. New files are written under it. A
	// column is "not null" in it only if it is so on all three sides, so every side's rows fit.
	Definition meta.Definition
	// Txn is the write to the target, whose write lock it holds. Its Pending reads the objects of all sides. What is written
	// there can be read back, also in a dry run.
	Txn *write.Txn
	// Revision is of the target's newest version. The row merge adds files to it, and notes the rows that leave.
	Revision *edit.Revision
	Prefer   Preference
	// Reinterprets means that a row which no side has written may still show other values on one, as a restore there has
	// brought a dropped column back, or conversions have respelt a text.
	Reinterprets bool
	// Conflicts takes each conflict that Prefer does not resolve. The row merge goes on after one, so that all are reported.
	// Its result is then thrown away.
	Conflicts Sink
	// Disputes is set with the preference Base, and gets the cells on which the sides conflict.
	Disputes Disputes
	// Predicate, if set, makes a predicate of the SQL in a table's commit record. Selecting fails if the SQL is not usable.
	Predicate func(table, text string) *edit.Predicate
}

// Side is one version of the table. It is leased while the merge runs.
type Side struct {
	// Lake has the side's metadata, in which Entry finds its commits and changes. It may be a private lake. Vacuum may have
	// removed any version but this one.
	Lake   *lake.Lake
	Entry  meta.Table
	Commit meta.Commit
	Files  []manifest.Entry
	// Runs is the key index, newest first. It answers in the merged types.
	Runs []manifest.IndexRun
	// DigestsFrom is the first Written of a file whose digests in Runs are those of its rows under Table.Definition.
	DigestsFrom int64
	// View and Projection show the side's files in the merged columns. The layouts of the three sides agree in all but
	// field ids, so their batches and cells can be mixed.
	View       view.Table
	Projection *view.Projection
	// Adoptable means that the side's files show the same rows under Table.Definition as under View, and that the target
	// may name their objects.
	Adoptable bool
	Disputes  Disputes // only of a virtual base
}

// LastShared returns the last version that is in the histories of both sides, or -1.
func (s *Side) LastShared(other *Side) int64 {
	return s.Entry.LastShared(other.Entry, min(s.Commit.Version, other.Commit.Version))
}

// Disputes has the field ids of the cells on which the parts of a virtual base conflict, by encoded key. Such a cell equals that
// of no side, whatever value is stored for it.
type Disputes map[string][]int32

// Outcome is what a row merge has done, beyond what Table.Revision says.
type Outcome struct {
	Runs     []manifest.IndexRun // new runs, newest first, for the top of Target.Runs
	Stale    int64               // the source's changes that lost by their precombine values
	Resolved int64               // the conflicts that Prefer resolved
}

// Preference says which side wins a conflict.
type Preference string

// The preferences. With Neither, a conflict fails the merge.
const (
	Neither Preference = ""
	Source  Preference = "source"
	Target  Preference = "target"
	// Base undoes both changes, and marks the row or cell as disputed. A virtual merge base is made so, and the real merge then
	// meets the conflict again if its sides differ there.
	Base Preference = "base"
)
