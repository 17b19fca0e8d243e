package keyless

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
)

// side is the rows of one version, less those of the files that all three versions have in the same state.
type side struct {
	*threeway.Side
	name     string
	store    storage.Store
	births   *births
	files    []manifest.File
	live     view.RowSet
	rows     *names
	byUpdate map[uint64]*names
	// aliases has the rows that go by another name than their tracking gives.
	aliases map[view.RowID]uint64
}

// fileState is equal for files that have the same rows.
type fileState struct {
	identity        string
	rows            int64
	bitmap, dropped manifest.Slice // the top layers, which imply those under them
}

func stateOf(f *manifest.File) fileState {
	none := new(manifest.Bitmap)
	return fileState{f.Identity(), f.Rows, cmp.Or(f.Bitmap, none).Slice, cmp.Or(f.Dropped, none).Slice}
}

func (m *merger) readSides(ctx context.Context) error {
	m.base, m.source, m.target = &side{Side: &m.Base, name: "base"}, &side{Side: &m.Source, name: "source"}, &side{Side: &m.Target, name: "target"}
	sides, holders := []*side{m.base, m.source, m.target}, map[fileState]int{}
	for i, s := range sides {
		for j := range s.Files {
			holders[stateOf(&s.Files[j].File)] |= 1 << i
		}
	}
	for _, s := range sides {
		s.store, s.births = m.Txn.Pending, &m.births
		s.files = slices.DeleteFunc(manifest.Files(s.Files), func(f manifest.File) bool {
			return !m.Reinterprets && holders[stateOf(&f)] == 1<<len(sides)-1
		})
		if err := s.readNames(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *side) readNames(ctx context.Context) (err error) {
	s.live, s.rows, s.byUpdate = view.RowSet{}, roaring64.New(), map[uint64]*names{}
	builders := map[uint64]*nameBuilder{}
	for i, f := range storage.Prefetching(ctx, s.store, s.files, (view.Bitmaps | view.WithTracking).File) {
		if s.live[i], err = view.LivePositions(ctx, &f, s.store); err != nil {
			return err
		}
		err = s.eachRun(ctx, view.RowSet{i: s.live[i]}, func(_ int, run view.TrackedRun, first uint64) {
			if builders[run.Update] == nil {
				builders[run.Update] = new(nameBuilder)
			}
			builders[run.Update].add(first, run.Rows)
		})
		if err != nil {
			return err
		}
	}
	for update, updated := range builders {
		s.byUpdate[update] = updated.finish()
		s.rows.Or(s.byUpdate[update])
	}
	return nil
}

// eachRun visits the rows at some positions in order, with the name of each run's first row. It reads
// the row tracking each time, since that of a sorted file has a few bytes for every row.
func (s *side) eachRun(ctx context.Context, positions view.RowSet, visit func(file int, run view.TrackedRun, first uint64)) error {
	for _, file := range slices.Sorted(maps.Keys(positions)) {
		tracking, err := view.ReadTracking(ctx, &s.files[file], s.store)
		if err != nil {
			return err
		}
		for run := range tracking.Runs(positions[file]) {
			visit(file, run, s.births.nameOf(run.TrackedRow))
		}
	}
	return ctx.Err()
}

// namesAt returns the names of the rows at some positions.
func (s *side) namesAt(ctx context.Context, positions view.RowSet) (*names, error) {
	var rows nameBuilder
	err := s.eachRun(ctx, positions, func(_ int, run view.TrackedRun, first uint64) { rows.add(first, run.Rows) })
	return rows.finish(), err
}

// locate returns the positions of those of some rows that the side has.
func (s *side) locate(ctx context.Context, rows *names) (view.RowSet, error) {
	return s.locateAmong(ctx, rows, s.live)
}

// locateAmong is locate for rows that are known to be at some positions, if the side has them.
func (s *side) locateAmong(ctx context.Context, rows *names, positions view.RowSet) (view.RowSet, error) {
	const longRun = 64 // for a shorter run, a seek costs more than a lookup of each row
	found := view.RowSet{}
	if rows = roaring64.And(rows, s.rows); rows.IsEmpty() {
		return found, nil
	}
	for id, name := range s.aliases {
		if rows.Contains(name) {
			found.Add(id)
		}
	}
	each, passed := rows.Iterator(), uint64(0)
	return found, s.eachRun(ctx, positions, func(file int, run view.TrackedRun, first uint64) {
		start := view.NewRowID(file, run.Position)
		if run.Rows < longRun {
			for i := range run.Rows {
				if rows.Contains(first + uint64(i)) {
					found.Add(start + view.RowID(i))
				}
			}
			return
		}
		if first < passed {
			each = rows.Iterator()
		}
		passed = first + uint64(run.Rows)
		for each.AdvanceIfNeeded(first); each.HasNext() && each.PeekNext() < passed; {
			found.Add(start + view.RowID(each.Next()-first))
		}
	})
}

// scan visits the rows at some positions in order, with their tracking. The slices are valid during the call.
func (s *side) scan(ctx context.Context, positions view.RowSet, visit func(*batch.Batch, []view.RowID, []view.TrackedRow) error) error {
	var reader *view.TrackingReader
	var tracked []view.TrackedRow
	file := -1
	return s.Projection.RelationOfFiles(s.files).ScanAll(ctx).Only(positions).EachWithIDs(func(b *batch.Batch, ids []view.RowID) error {
		tracked = tracked[:0]
		for _, id := range ids {
			if id.File() != file {
				tracking, err := view.ReadTracking(ctx, &s.files[id.File()], s.store)
				if err != nil {
					return err
				}
				file, reader = id.File(), tracking.Reader()
			}
			tracked = append(tracked, reader.From(id.Position()).TrackedRow)
		}
		return visit(b, ids, tracked)
	})
}

func (s *side) partitionOf(file int) string { return s.Projection.Partition(&s.files[file]).Key() }

// partitionsOf returns the partitions in which the side has any of some rows.
func (s *side) partitionsOf(ctx context.Context, rows *names) (map[string]bool, error) {
	positions, err := s.locate(ctx, rows)
	partitions := map[string]bool{}
	for file := range positions {
		partitions[s.partitionOf(file)] = true
	}
	return partitions, err
}

// inPartitions returns those of some rows that the side has in some partitions.
func (s *side) inPartitions(ctx context.Context, rows *names, partitions map[string]bool) (*names, error) {
	positions := maps.Clone(s.live)
	maps.DeleteFunc(positions, func(file int, _ *roaring.Bitmap) bool { return !partitions[s.partitionOf(file)] })
	found, err := s.namesAt(ctx, positions)
	found.And(rows)
	return found, err
}
