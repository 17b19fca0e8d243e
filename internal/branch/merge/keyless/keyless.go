// Package keyless merges the rows of a table without a key.
//
// Row tracking names each row for good, and says which write last updated it. So each side is a map from a row's name to its last
// update, and the merge is a three-way merge of maps, which needs only the three versions. Compaction and conversions change no
// name, and a restore brings the old names back. Equal rows have different names, so they are counted exactly.
//
// A row that both sides deleted is deleted once, and an update that has been undone is no change. Any other two changes to one row
// conflict, even equal updates. An overwrite gives its rows new names, and nothing says which of them replaces which old row, so it
// has rules of its own.
//
// A load that both sides ran with one transaction id conflicts too, and a preference keeps the rows of one side.
//
// Rows are read only to be copied or shown in a conflict, where an update may have been undone, to evaluate the predicates of
// overwrites, and after the rare restore that row tracking cannot follow. Memory is a few bits for each row of the files that
// either side has changed.
package keyless

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/manifest"
)

// Merge notes in the table's revision what the source has done to the rows since the base.
func Merge(ctx context.Context, t *threeway.Table) (threeway.Outcome, error) {
	m := merger{Table: t}
	if err := m.readSides(ctx); err != nil {
		return threeway.Outcome{}, err
	}
	c, err := m.compare(ctx)
	if err != nil {
		return threeway.Outcome{}, err
	}
	if t.Prefer == threeway.Neither {
		c.unresolvable = c.conflicts
	}
	if !c.unresolvable.IsEmpty() {
		return threeway.Outcome{}, m.report(ctx, c)
	}
	fromSource, fromBase := c.bySource, roaring64.New()
	switch t.Prefer {
	case threeway.Source:
		equal, _, err := m.compareValues(ctx, m.source, m.target, c.disputed)
		if err != nil {
			return threeway.Outcome{}, err
		}
		fromSource = roaring64.Or(fromSource, roaring64.AndNot(c.disputed, equal))
	case threeway.Base:
		fromBase = c.disputed
	}
	if err := m.recordPredicate(ctx, fromSource); err != nil {
		return threeway.Outcome{}, err
	}
	if err := m.take(ctx, m.source, fromSource); err != nil {
		return threeway.Outcome{}, err
	}
	return threeway.Outcome{Resolved: int64(c.conflicts.GetCardinality())}, m.take(ctx, m.base, fromBase)
}

// merger is one merge.
type merger struct {
	*threeway.Table
	base, source, target *side
	births               births
	// renewed is the source's rows that have new values but no new update. The merge gives them one, for later merges to see.
	renewed *names
}

// comparison sorts the rows that the source or the target has changed.
type comparison struct {
	bySource *names // the source's changes that apply whatever the preference
	// disputed is the rows that end up as the preferred side has them, or absent if it lacks them.
	disputed *names
	// conflicts is the disputed rows that the user is told of, and unresolvable those for which the preference is not enough.
	conflicts, unresolvable *names
	// overwritten is, by side, the disputed rows of the base that an overwrite there has or may have removed.
	overwritten map[*side]*names
	doubled     *names // the source's rows of the loads that the target has run too
}

func (m *merger) compare(ctx context.Context) (*comparison, error) {
	if err := m.matchUntracked(ctx, m.source, m.target, nil); err != nil {
		return nil, err
	}
	bySource, err := m.sourceChanges(ctx)
	if err == nil {
		err = m.matchUntracked(ctx, m.target, m.source, bySource)
	}
	if err != nil {
		return nil, err
	}
	byBoth := roaring64.And(bySource, differing(m.base, m.target))
	c := &comparison{disputed: roaring64.And(byBoth, differing(m.source, m.target)), unresolvable: roaring64.New()}
	undone, _, err := m.compareValues(ctx, m.base, m.target, c.disputed)
	if err != nil {
		return nil, err
	}
	reinterpreted, err := m.reinterpreted(ctx, m.target, m.source, roaring64.AndNot(bySource, byBoth))
	if err != nil {
		return nil, err
	}
	for _, rows := range []*names{byBoth, c.disputed} {
		rows.AndNot(undone)
		rows.Or(reinterpreted)
	}
	c.bySource = roaring64.AndNot(bySource, byBoth)
	c.conflicts = c.disputed.Clone()
	m.compareLoads(c)
	return c, m.compareOverwrites(ctx, c, roaring64.And(byBoth, m.base.rows))
}

// compareLoads disputes the rows that the two sides have added under one transaction id, as both together would be that load twice.
func (m *merger) compareLoads(c *comparison) {
	added := func(s, other *side) *names {
		return roaring64.AndNot(roaring64.AndNot(s.rows, m.base.rows), other.rows)
	}
	loadedAlike := func(rows, others *names) *names {
		isLoaded, each := map[uint64]bool{}, others.Iterator()
		for number, birth := range m.births.Values {
			each.AdvanceIfNeeded(uint64(number) << 32)
			if birth.Txn != 0 && each.HasNext() && each.PeekNext()>>32 == uint64(number) {
				isLoaded[birth.Txn] = true
			}
		}
		return m.births.filter(rows, func(b manifest.Birth) bool { return isLoaded[b.Txn] })
	}
	bySource, byTarget := added(m.source, m.target), added(m.target, m.source)
	c.doubled = loadedAlike(bySource, byTarget)
	c.bySource.AndNot(c.doubled)
	c.conflicts.Or(c.doubled)
	c.disputed.Or(roaring64.Or(c.doubled, loadedAlike(byTarget, bySource)))
}

// differing returns the rows that only one of two sides has, or whose last updates differ.
func differing(a, b *side) *names {
	rows := roaring64.Or(a.rows, b.rows)
	for update, updated := range a.byUpdate {
		if other := b.byUpdate[update]; other != nil {
			rows.AndNot(roaring64.And(updated, other))
		}
	}
	return rows
}
