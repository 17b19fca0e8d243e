package keyless

import (
	"cmp"
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write/edit"
)

// overwrite is the overwrites that one side has made since the base, as the births of its rows show them.
//
// An overwrite replaces a scope: the table, some partitions, or the rows of a predicate. It conflicts with any other change to a row
// that it removed, and with the rows of the other side's overwrite in its scope, so two overwrites never give their union. Rows that
// the other side appended stay. Within the scope of the preferred side's overwrite, the other side's overwrite gives way. Elsewhere
// it cannot, since any of its rows may be the one that replaces a disputed row.
//
// An engine's update counts as an overwrite that may have replaced any row which its side removed, and no row of the other side's.
type overwrite struct {
	*side
	written *names // its rows that only this side has

	isOfAll    bool
	partitions map[string]bool
	// predicate stands for all its predicates. If it is nil, they may select any row of the uncertain partitions.
	predicate *edit.Predicate
	uncertain map[string]bool
	updated   *side // the base, if some of its rows have the scope UnknownRows
}

func (m *merger) winnerAndLoser() (winner, loser *side) {
	if m.Prefer == threeway.Source {
		return m.source, m.target
	}
	return m.target, m.source
}

// compareOverwrites adds the conflicts of overwrites to a comparison. byBoth is the rows of the base that both sides changed.
func (m *merger) compareOverwrites(ctx context.Context, c *comparison, byBoth *names) error {
	winner, loser := m.winnerAndLoser()
	won, lost := &overwrite{side: winner, written: m.writtenBy(winner, loser)}, &overwrite{side: loser, written: m.writtenBy(loser, winner)}
	if won.written.IsEmpty() && lost.written.IsEmpty() || byBoth.IsEmpty() && (won.written.IsEmpty() || lost.written.IsEmpty()) {
		return nil
	}
	if err := m.findScopes(ctx, won, lost); err != nil {
		return err
	}
	var err error
	within := func(o *overwrite, s *side, rows *names) (surely, perhaps *names) {
		surely, perhaps = roaring64.New(), roaring64.New()
		if err == nil && !rows.IsEmpty() {
			err = o.covers(ctx, s, rows, surely, perhaps)
		}
		return surely, perhaps
	}
	replaced, byWinner := within(won, m.base, roaring64.AndNot(byBoth, winner.rows))
	_, byLoser := within(lost, m.base, roaring64.AndNot(byBoth, loser.rows))
	giveWay, mayGiveWay := within(won, loser, lost.written)
	_, clashing := within(lost, winner, won.written)
	if err != nil {
		return err
	}
	c.overwritten = map[*side]*names{winner: byWinner, loser: byLoser}
	old, fresh := roaring64.Or(byWinner, byLoser), roaring64.Or(mayGiveWay, clashing)
	c.conflicts.Or(old)
	c.disputed.Or(roaring64.Or(old, fresh))
	c.bySource.AndNot(fresh)
	switch m.Prefer {
	case threeway.Source, threeway.Target:
		c.unresolvable = roaring64.Or(roaring64.AndNot(byLoser, replaced), roaring64.AndNot(mayGiveWay, giveWay))
	case threeway.Base: // the base's row would come back beside the row that has replaced it
		for o, removed := range map[*overwrite]*names{won: byWinner, lost: byLoser} {
			if o.updated != nil {
				c.unresolvable.Or(removed)
			}
		}
	}
	// Where both sides overwrote a row of the base, their new rows would only repeat that conflict.
	told, err := m.base.partitionsOf(ctx, roaring64.And(byWinner, byLoser))
	for _, s := range []*side{winner, loser} {
		var repeats *names
		if err == nil {
			repeats, err = s.inPartitions(ctx, fresh, told)
			fresh.AndNot(repeats)
		}
	}
	c.conflicts.Or(fresh)
	return err
}

// writtenBy returns the rows of overwrites that only one side has.
func (m *merger) writtenBy(s, other *side) *names {
	own := roaring64.AndNot(roaring64.AndNot(s.rows, m.base.rows), other.rows)
	return m.births.filter(own, func(b manifest.Birth) bool { return b.Replaces != manifest.NoRows })
}

func (m *merger) findScopes(ctx context.Context, overwrites ...*overwrite) error {
	// A restore may have brought back some rows of an overwrite from before the base.
	earlier := map[uint64]bool{}
	for _, entry := range storage.Prefetching(ctx, m.Txn.Pending, m.Base.Files, (view.Bitmaps | view.WithTracking).Entry) {
		if err := noteWrites(ctx, &entry.File, m.Txn.Pending, earlier); err != nil {
			return err
		}
	}
	for _, o := range overwrites {
		o.written = m.births.filter(o.written, func(b manifest.Birth) bool { return !earlier[b.Write] })
		if err := m.findScope(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

// noteWrites adds the writes that gave birth to a file's live rows to a set.
func noteWrites(ctx context.Context, f *manifest.File, store storage.Store, writes map[uint64]bool) error {
	if f.Tracking == nil {
		writes[f.Birth.Write] = true
		return nil
	}
	tracking, err := view.ReadTracking(ctx, f, store)
	if err != nil {
		return err
	}
	live, err := view.LivePositions(ctx, f, store)
	if err != nil {
		return err
	}
	for run := range tracking.Runs(live) {
		writes[run.Write] = true
	}
	return nil
}

func (m *merger) withScope(rows *names, scope manifest.Scope) *names {
	return m.births.filter(rows, func(b manifest.Birth) bool { return b.Replaces == scope })
}

func (m *merger) findScope(ctx context.Context, o *overwrite) (err error) {
	if o.isOfAll = !m.withScope(o.written, manifest.AllRows).IsEmpty(); o.isOfAll {
		return nil
	}
	if o.partitions, err = o.partitionsOf(ctx, o.neverUpdated(m.withScope(o.written, manifest.WrittenPartitions))); err != nil {
		return err
	}
	selected := m.withScope(o.written, manifest.SelectedRows)
	if o.predicate, err = m.predicateOf(ctx, o.side, selected); err != nil {
		return err
	}
	unknown := m.withScope(o.written, manifest.UnknownRows)
	if !unknown.IsEmpty() {
		o.updated = m.base
	}
	// An update may have moved a row out of the partition that its overwrite replaced.
	doubtful := roaring64.AndNot(roaring64.AndNot(o.written, unknown), o.neverUpdated(o.written))
	if o.predicate == nil {
		doubtful.Or(selected)
	} else {
		doubtful.AndNot(selected)
	}
	o.uncertain, err = o.partitionsOf(ctx, doubtful)
	return err
}

func (s *side) neverUpdated(rows *names) *names {
	return roaring64.And(rows, cmp.Or(s.byUpdate[0], roaring64.New()))
}

// covers adds those of a side's rows that are surely in the overwrite's scope to one set, and those that may be to another.
func (o *overwrite) covers(ctx context.Context, s *side, rows, surely, perhaps *names) error {
	if o.isOfAll {
		surely.Or(rows)
		perhaps.Or(rows)
		return nil
	}
	if s == o.updated {
		perhaps.Or(rows)
	}
	replaced, err := s.inPartitions(ctx, rows, o.partitions)
	if err != nil {
		return err
	}
	if surely.Or(replaced); o.predicate != nil {
		selected, err := s.selectedBy(ctx, o.predicate, roaring64.AndNot(rows, replaced))
		if err != nil {
			return fmt.Errorf("the predicate of the %s's overwrite fails on the rows of the %s: %w", o.name, s.name, err)
		}
		surely.Or(selected)
	}
	doubtful, err := s.inPartitions(ctx, rows, o.uncertain)
	perhaps.Or(roaring64.Or(surely, doubtful))
	return err
}
