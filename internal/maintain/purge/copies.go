package purge

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
)

// A compaction leaves dropped columns out, so a predicate on such a column selects a row but not its copy. If the copy
// stayed, the outcome would depend on when the table was compacted, and a merge would take the copy for a new row.

// hasDropped reports whether some of the member's files may have a column that its newest version lacks.
func (c *columns) hasDropped() bool {
	return len(c.spanning.Schema.Fields)+len(c.shadowed) > len(c.newest.Schema.Fields)
}

// findCopies also chooses the copies that compactions have made of the chosen rows.
func (f *family) findCopies(ctx context.Context) error {
	switch {
	case !slices.ContainsFunc(f.members, func(m *member) bool { return m.hasDropped() }):
		return nil
	case len(f.jobs[0].key) == 0:
		return f.findTrackedCopies(ctx)
	}
	var chosen digestSet
	for _, m := range f.members {
		if only := f.erasedByFile(m.files); len(only) > 0 {
			if err := m.eachWrite(ctx, only, func(write []byte, _ view.RowID) { chosen.add(write) }); err != nil {
				return err
			}
		}
	}
	for _, m := range f.members {
		if !m.hasDropped() || len(chosen.digests) == 0 {
			continue
		}
		erase := f.eraser(m.files)
		err := m.eachWrite(ctx, nil, func(write []byte, id view.RowID) {
			if chosen.has(write) {
				erase(id)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachWrite identifies the rows of a table with a key at some positions, by file, or all its rows. A commit writes one row for
// a key, so the table's origin, the time in the row lineage and the key identify it. It stops at a key that does not fit the
// newest types.
func (m *member) eachWrite(ctx context.Context, only map[int]*roaring.Bitmap, visit func(write []byte, id view.RowID)) error {
	j := m.job
	files, lineages := make([]manifest.File, len(m.files)), make([]view.LineageReader, len(m.files))
	for i, file := range m.files {
		if files[i] = j.withDeleted(file); only != nil && only[i] == nil {
			continue
		}
		lineage, err := view.ReadLineage(ctx, &file, j.txn.Pending)
		if err != nil {
			return err
		}
		lineages[i] = lineage.Reader()
	}
	var write []byte
	err := j.eachKey(ctx, files, only, func(key []byte, id view.RowID) {
		if key = j.keyFor(j.jobs[0], key); key != nil {
			write = binary.AppendVarint(append(write[:0], m.Entry.Origin...), lineages[id.File()].At(id.Position()).Time)
			write = append(write, key...)
			visit(write, id)
		}
	})
	if isValueError(err) {
		return nil
	}
	return err
}

// findTrackedCopies is findCopies for tables without a key, whose row tracking identifies a row and the state of its values.
func (f *family) findTrackedCopies(ctx context.Context) error {
	eachRun := func(positions func(*object) *roaring.Bitmap, visit func(*object, view.TrackedRun)) error {
		for _, o := range f.prefetched(ctx, (view.Bitmaps | view.WithTracking).File, func(o *object) bool { return !positions(o).IsEmpty() }) {
			tracking, err := view.ReadTracking(ctx, &o.file, f.txn.Pending)
			if err != nil {
				return err
			}
			for run := range tracking.Runs(positions(o)) {
				visit(o, run)
			}
		}
		return nil
	}
	chosen := map[view.TrackedKind]*roaring.Bitmap{}
	err := eachRun(func(o *object) *roaring.Bitmap { return roaring.And(o.held, &o.rows.erased) }, func(_ *object, run view.TrackedRun) {
		positionsOf(chosen, run.TrackedKind).AddRange(uint64(run.Number), uint64(run.Number)+uint64(run.Rows))
	})
	if err != nil || len(chosen) == 0 {
		return err
	}
	return eachRun(func(o *object) *roaring.Bitmap { return o.held }, func(o *object, run view.TrackedRun) {
		if chosen[run.TrackedKind] == nil {
			return
		}
		numbers := chosen[run.TrackedKind].Iterator()
		for numbers.AdvanceIfNeeded(run.Number); numbers.HasNext() && numbers.PeekNext()-run.Number < run.Rows; {
			o.rows.erased.Add(run.Position + numbers.Next() - run.Number)
		}
	})
}
