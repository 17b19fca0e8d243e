package keyless

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
)

// sourceChanges returns the rows that the source has inserted, deleted, or given other values than they have in the base.
func (m *merger) sourceChanges(ctx context.Context) (_ *names, err error) {
	changed := differing(m.base, m.source)
	updated := roaring64.FastAnd(changed, m.base.rows, m.source.rows)
	m.renewed, err = m.reinterpreted(ctx, m.source, m.target, roaring64.AndNot(m.base.rows, changed))
	if err != nil {
		return nil, err
	}
	if isCertain, err := m.wereUpdatedOnce(ctx, updated); err != nil {
		return nil, err
	} else if !isCertain {
		undone, _, err := m.compareValues(ctx, m.base, m.source, updated)
		if err != nil {
			return nil, err
		}
		changed.AndNot(undone)
	}
	return roaring64.Or(changed, m.renewed), nil
}

// reinterpreted returns those of some rows, which no write on a side has touched, that show values there which neither the base nor
// the other side shows. A restore of a dropped column does that, and so may a series of conversions.
func (m *merger) reinterpreted(ctx context.Context, s, other *side, untouched *names) (*names, error) {
	if !m.Reinterprets {
		return roaring64.New(), nil
	}
	_, changed, err := m.compareValues(ctx, m.base, s, untouched)
	if err != nil {
		return nil, err
	}
	agreed, _, err := m.compareValues(ctx, s, other, changed)
	return roaring64.AndNot(changed, agreed), err
}

// ChangesValues reports whether a side has updated any row of its base to other values, in the columns that both project.
func ChangesValues(ctx context.Context, txn *write.Txn, base, side threeway.Side) (bool, error) {
	m := merger{Table: &threeway.Table{Txn: txn, Base: base, Source: side, Target: side}}
	if err := m.readSides(ctx); err != nil {
		return false, err
	}
	_, unequal, err := m.compareValues(ctx, m.base, m.source, differing(m.base, m.source))
	return !unequal.IsEmpty(), err
}

// wereUpdatedOnce reports whether the source's commits prove that each of its updated rows has had one update since the base, and
// nothing after it that could undo it. Such a row has new values, since an update skips the rows that it would not change.
func (m *merger) wereUpdatedOnce(ctx context.Context, updated *names) (bool, error) {
	since := m.Base.Commit.Version
	// A preference may settle that the updated column is dropped.
	if updated.IsEmpty() || m.Prefer != threeway.Neither || m.Source.LastShared(&m.Base) != since {
		return false, nil
	}
	db, err := m.Source.Lake.Readable(ctx)
	if err != nil {
		return false, err
	}
	var updates int64
	var mayBeUndone bool
	err = db.Walk(m.Source.Entry).Commits(ctx, manifest.Span{First: since + 1, Last: m.Source.Commit.Version}, func(c meta.Commit) error {
		mayBeUndone = mayBeUndone || c.Restored != nil || updates > 0 && len(c.Altered) > 0
		updates += c.Updated
		return nil
	})
	return !mayBeUndone && updates == int64(updated.GetCardinality()), err
}

// compareValues reads those of some rows that two sides both have, and sorts them by whether their values are equal.
func (m *merger) compareValues(ctx context.Context, a, b *side, rows *names) (equal, unequal *names, err error) {
	equal, unequal = roaring64.New(), roaring64.New()
	err = m.eachRow(ctx, roaring64.FastAnd(rows, a.rows, b.rows), []*side{a, b}, func(name uint64, cells [][]byte) error {
		if bytes.Equal(cells[0], cells[1]) {
			equal.Add(name)
		} else if cells[0] != nil && cells[1] != nil {
			unequal.Add(name)
		}
		return nil
	})
	if disputed := a.byUpdate[disputedUpdate]; disputed != nil {
		equal.AndNot(disputed)
	}
	return equal, unequal, err
}

// eachRow visits some rows, with the cells that each of some sides has for them. A side that lacks a row has nil.
func (m *merger) eachRow(ctx context.Context, wanted *names, sides []*side, visit func(name uint64, cells [][]byte) error) error {
	if wanted.IsEmpty() {
		return nil
	}
	sorter := m.Txn.NewSorter()
	defer sorter.Close()
	for number, s := range sides {
		if err := s.sortRows(ctx, wanted, byte(number), sorter); err != nil {
			return err
		}
	}
	var name uint64
	var hasRow bool
	bySide := make([][]byte, len(sides))
	err := sorter.Each(func(key, cells []byte) (err error) {
		next := binary.BigEndian.Uint64(key)
		if hasRow && next != name {
			err = visit(name, bySide)
			clear(bySide)
		}
		name, hasRow, bySide[key[len(key)-1]] = next, true, slices.Clone(cells)
		return err
	})
	if err != nil || !hasRow {
		return err
	}
	return visit(name, bySide)
}

// sortRows adds the cells of some rows to a sorter, each under its name and a suffix.
func (s *side) sortRows(ctx context.Context, rows *names, suffix byte, into *spill.Sorter) error {
	positions, err := s.locate(ctx, rows)
	if err != nil {
		return err
	}
	var picker batch.Picker
	var key, cells []byte
	return s.scan(ctx, positions, func(b *batch.Batch, _ []view.RowID, tracked []view.TrackedRow) (err error) {
		picker.Index(b)
		for row := 0; row < b.Rows && err == nil; row++ {
			key = append(binary.BigEndian.AppendUint64(key[:0], s.births.nameOf(tracked[row])), suffix)
			cells = picker.AppendRow(cells[:0], s.Projection.Layout.Columns, row)
			err = into.Add(key, cells)
		}
		return err
	})
}
