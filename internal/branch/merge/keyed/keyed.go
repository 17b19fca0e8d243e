// Package keyed is the three-way merge of the rows of a table that has a key.
//
// A merge has three steps:
//
//   - It lists the keys that the source may have changed, and looks each up in the key indexes of the three sides.
//   - The index entries decide most keys. A position or row lineage proves that two sides have the same row, and a digest or
//     a precombine value that they do not. Only the other keys have their rows read, and merged cell by cell.
//   - The target adopts the source's files where it can, and otherwise gets copies of the rows.
//
// So the cost follows the source's changes, and rows are mostly read only where both sides have changed them. Memory grows
// only by a few bits for each row of the touched files. All else waits in external sorts.
package keyed

import (
	"context"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/column/batch"
	keyedwrite "lakefs-mount/internal/write/keyed"
)

// merger is one merge. It is for one goroutine.
type merger struct {
	*threeway.Table
	ctx     context.Context
	options keyedwrite.Options // for the target's new files
	rank    func(a, b []byte) int

	sides          [3]*side
	source, target *kinship // of the base with these sides

	undecided undecided
	result    result
	outcome   threeway.Outcome
}

// Merge notes in t.Revision what the source's changes do to the target, and returns the index runs for them.
func Merge(ctx context.Context, t *threeway.Table) (threeway.Outcome, error) {
	m := &merger{Table: t, ctx: ctx, options: t.Txn.FileOptions(t.Definition, batch.NewLayout(t.Definition.Schema))}
	m.rank, m.sides = m.options.Ranking(), [3]*side{newSide(&t.Base), newSide(&t.Source), newSide(&t.Target)}
	m.sides[source].tombstonesFrom, m.sides[target].tombstonesFrom = t.Source.Entry.TombstonesFrom, t.Target.Entry.TombstonesFrom
	m.undecided, m.result = newUndecided(&m.options), newResult(&m.options)
	defer m.undecided.close()
	defer m.result.close()

	var err error
	if m.source, err = m.newKinship(source); err == nil {
		m.target, err = m.newKinship(target)
	}
	if err == nil {
		err = m.visitChangedKeys()
	}
	for err == nil && m.undecided.keys > 0 {
		err = m.decideByRows()
	}
	if err == nil && !m.result.hasConflicts {
		m.outcome.Runs, err = m.writeResult()
	}
	return m.outcome, err
}
