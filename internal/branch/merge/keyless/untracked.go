package keyless

import (
	"cmp"
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

// matchUntracked gives a side's rows the names that they have in the base, where a compaction from before row tracking has
// renamed them. That is met only after a restore to a version that old, and such rows are matched by their values. Of
// the matched rows, only those in findable can be located afterwards.
func (m *merger) matchUntracked(ctx context.Context, s, other *side, findable *names) error {
	isUntracked := func(b manifest.Birth) bool { return b.File == 0 }
	came := m.births.filter(s.neverUpdated(roaring64.AndNot(roaring64.AndNot(s.rows, m.base.rows), other.rows)), isUntracked)
	if came.IsEmpty() {
		return nil
	}
	coming, err := s.locate(ctx, came)
	if err != nil {
		return err
	}
	leaving, err := m.base.locate(ctx, m.births.filter(m.base.neverUpdated(roaring64.AndNot(m.base.rows, s.rows)), isUntracked))
	if err != nil || len(leaving) == 0 {
		return err
	}
	wanted, err := m.base.locate(ctx, cmp.Or(findable, roaring64.New()))
	if err != nil {
		return err
	}
	here, inBase, pairs := view.RowSet{}, view.RowSet{}, map[view.RowID]view.RowID{}
	matcher := view.Matcher{
		Scans: []*view.Scan{s.changeScan(ctx, coming, manifest.Insert), m.base.changeScan(ctx, leaving, manifest.Delete)},
		Cancel: func(coming, leaving view.RowID) {
			leaving -= view.NewRowID(len(s.files), 0)
			here.Add(coming)
			if inBase.Add(leaving); wanted.Has(leaving) {
				pairs[leaving] = coming
			}
		},
	}
	if err := matcher.Run(m.Txn.NewSorter()); err != nil {
		return err
	}
	oldNames, err := s.namesAt(ctx, here)
	if err != nil {
		return err
	}
	s.rows.AndNot(oldNames)
	s.byUpdate[0].AndNot(oldNames)
	s.aliases = map[view.RowID]uint64{}
	var newNames nameBuilder
	err = m.base.eachRun(ctx, inBase, func(file int, run view.TrackedRun, first uint64) {
		newNames.add(first, run.Rows)
		for i := range run.Rows {
			if id, isWanted := pairs[view.NewRowID(file, run.Position+i)]; isWanted {
				s.aliases[id] = first + uint64(i)
			}
		}
	})
	s.rows.Or(newNames.finish())
	s.byUpdate[0].Or(newNames.finish())
	return err
}

// changeScan prepares to read some rows for a view.Matcher.
func (s *side) changeScan(ctx context.Context, positions view.RowSet, change string) *view.Scan {
	selections := make([]manifest.Selection, len(s.files))
	for i, f := range s.files {
		selections[i] = manifest.Whole(f, change)
	}
	return s.Projection.RelationOfSelections(selections).ScanAll(ctx).Only(positions)
}
