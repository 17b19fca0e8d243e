package keyless

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/meta"
)

// predicateText returns the SQL that selects the rows which some overwrites replaced, given their rows on a side. It is empty if
// that is not known for one of them. It comes from the commit records, which vacuum keeps.
func (s *side) predicateText(ctx context.Context, rows *names) (string, error) {
	positions, err := s.locate(ctx, rows)
	if err != nil {
		return "", err
	}
	versions := map[uint64]int64{} // by overwrite, the version that brought its rows, or -1 if all have been updated since
	for file := range positions {
		lineage, err := view.ReadLineage(ctx, &s.files[file], s.store)
		if err != nil {
			return "", err
		}
		written := lineage.Reader()
		err = s.eachRun(ctx, view.RowSet{file: positions[file]}, func(_ int, run view.TrackedRun, _ uint64) {
			version, isKnown := versions[run.Write]
			if run.Update == 0 && (!isKnown || version < 0) {
				versions[run.Write] = written.At(run.Position).Version
			} else if !isKnown {
				versions[run.Write] = -1
			}
		})
		if err != nil {
			return "", err
		}
	}
	ordered := slices.Compact(slices.Sorted(maps.Values(versions)))
	if len(ordered) == 0 || ordered[0] < 0 {
		return "", nil
	}
	return meta.Query(ctx, s.Lake, func(tx *meta.Tx) (string, error) {
		var texts []string
		for _, version := range ordered {
			c, err := tx.Commit(s.Entry, version)
			if err != nil || c.Predicate == "" {
				return "", err
			} else if !slices.Contains(texts, c.Predicate) {
				texts = append(texts, c.Predicate)
			}
		}
		if len(texts) == 1 {
			return texts[0], nil
		}
		return "(" + strings.Join(texts, ") OR (") + ")", nil
	})
}

// recordPredicate gives the merge's commit the predicates of the overwrites whose rows it brings, for later merges.
func (m *merger) recordPredicate(ctx context.Context, fromSource *names) (err error) {
	brought := m.withScope(roaring64.AndNot(fromSource, m.target.rows), manifest.SelectedRows)
	m.Txn.Record.Predicate, err = m.source.predicateText(ctx, brought)
	return err
}

// predicateOf returns the predicate of some overwrites, given their rows on a side, or nil if it cannot be relied on. It must
// still select those rows, which it may not after a purge, a change of the columns, or if it depends on the time.
func (m *merger) predicateOf(ctx context.Context, s *side, rows *names) (*edit.Predicate, error) {
	text, err := s.predicateText(ctx, rows)
	if err != nil || text == "" || m.Predicate == nil {
		return nil, err
	}
	predicate, own := m.Predicate(m.Target.Entry.Name, text), s.neverUpdated(rows)
	if selected, err := s.selectedBy(ctx, predicate, own); err != nil || !selected.Equals(own) {
		return nil, ctx.Err()
	}
	return predicate, nil
}

// selectedBy returns those of some rows that a predicate selects.
func (s *side) selectedBy(ctx context.Context, predicate *edit.Predicate, rows *names) (*names, error) {
	positions, err := s.locate(ctx, rows)
	if err != nil || len(positions) == 0 {
		return roaring64.New(), err
	}
	numbers := slices.Sorted(maps.Keys(positions))
	var files []manifest.File
	for _, file := range numbers {
		files = append(files, s.files[file])
	}
	selected := view.RowSet{}
	err = predicate.Select(ctx, s.Projection.RelationOfFiles(files), false, func(ids []view.RowID) error {
		for _, id := range ids {
			if id = view.NewRowID(numbers[id.File()], id.Position()); positions.Has(id) {
				selected.Add(id)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.namesAt(ctx, selected)
}
