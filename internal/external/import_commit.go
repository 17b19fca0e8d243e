package external

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/external/attached"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/schema"
)

// replayedCommit is one commit of the source.
type replayedCommit struct {
	// Edit Narrows only if the step touches no rows.
	Edit *evolve.Editor

	from     *attached.History
	version  int64
	changes  *attached.Changes
	replaces bool // all rows, since the old ones cannot be compared with the new
}

// newReplayedCommit takes the native schema, and the greatest field id that it has ever had.
func newReplayedCommit(ctx context.Context, from *attached.History, version int64, native schema.Schema, lastID int32) (*replayedCommit, error) {
	changes, err := from.Changes(ctx, version)
	if err != nil {
		return nil, err
	}
	s := &replayedCommit{from: from, version: version, changes: changes, replaces: changes.ReplacesType}
	s.replaces = s.replaces || s.changesOldValues(changes.After.Schema.Fields)
	if !s.replaces {
		s.replaces, err = s.revivesValues(ctx)
	}
	f := schemaTranslator{SchemaChange: changes.SchemaChange, native: map[int32]*schema.Field{}, lastID: lastID, converts: !s.touchesRows()}
	s.Edit = f.edit(native)
	s.replaces = s.replaces || f.replaces
	return s, err
}

// changesOldValues reports whether the source now shows other values in some fields of its old files than a native table would.
func (s *replayedCommit) changesOldValues(fields []schema.Field) bool {
	before, after := s.changes.Before, s.changes.After
	return slices.ContainsFunc(fields, func(f schema.Field) bool {
		was := s.changes.Previous[f.ID]
		if was == nil { // the rows that leave have its default, and revives looks at those that stay
			return after.Naming.Defaults[f.ID].IsSet && s.deletes()
		}
		return after.Coercer != nil && after.Coercer.Coercion(&was.Type, &f.Type) != nil ||
			!reflect.DeepEqual(before.Naming.Defaults[was.ID], after.Naming.Defaults[f.ID]) || s.changesOldValues(f.Type.Fields)
	})
}

// revivesValues reports whether a new field has values in rows that the step leaves alone, as it does when a restore undoes a drop.
func (s *replayedCommit) revivesValues(ctx context.Context) (bool, error) {
	var columns []int
	for column, f := range s.changes.After.Schema.Fields {
		if s.hasNew(&f) {
			columns = append(columns, column)
		}
	}
	if len(columns) == 0 {
		return false, nil
	}
	all, err := rowsAt(ctx, s.from, s.version)
	if err != nil {
		return false, err
	}
	var counts [2]int
	for i, rows := range []view.Relation{all, all.Projection.RelationOfSelections(s.having(manifest.Insert, manifest.Postimage))} {
		scan := rows.NewScan(ctx, columns)
		err = errors.Join(err, scan.Each(func(b *batch.Batch) error {
			counts[i] += s.countNew(b, scan.Layout.Columns)
			return nil
		}))
	}
	return counts[0] != counts[1], err
}

func (s *replayedCommit) hasNew(f *schema.Field) bool {
	return s.changes.Previous[f.ID] == nil || slices.ContainsFunc(f.Type.Fields, func(member schema.Field) bool { return s.hasNew(&member) })
}

// countNew counts the entries at which a new field is not null.
func (s *replayedCommit) countNew(b *batch.Batch, nodes []batch.Node) (count int) {
	for i := range nodes {
		n := &nodes[i]
		if s.changes.Previous[n.Field.ID] != nil {
			count += s.countNew(b, n.Children)
			continue
		}
		for _, def := range b.Columns[n.First].Def {
			if def >= n.Def {
				count++
			}
		}
	}
	return count
}

// touchesRows reports whether there is anything to Apply.
func (s *replayedCommit) touchesRows() bool { return s.replaces || len(s.changes.Rows) > 0 }

// deletes reports whether Apply needs the native rows.
func (s *replayedCommit) deletes() bool {
	return s.replaces || len(s.having(manifest.Delete, manifest.Preimage)) > 0
}

func (s *replayedCommit) having(changes ...string) []manifest.Selection {
	return slices.DeleteFunc(slices.Clone(s.changes.Rows), func(rows manifest.Selection) bool { return !slices.Contains(changes, rows.Change) })
}

// apply makes the edits, whose rows are in the schema of the step's Edit.
func (s *replayedCommit) apply(ctx context.Context, edits *edit.Edits, sorter *spill.Sorter) error {
	table, columns := edits.Rows.Projection.Layout, s.changes.After
	if s.replaces {
		return s.replaceAll(ctx, edits)
	}
	columns.Schema.Fields = withNullability(columns.Schema.Fields, table.Schema.Fields)
	shape, err := s.from.ShapeOf(columns, view.VersionFolder)
	if err != nil {
		return err
	}
	var replaced []view.RowID
	if s.deletes() {
		if replaced, err = removeRows(ctx, shape.RelationOfSelections(s.having(manifest.Delete, manifest.Preimage)), edits, sorter); err != nil {
			return err
		}
	}
	if err := copyRows(ctx, shape.RelationOfSelections(s.having(manifest.Insert)), table, nil, edits.Insert); err != nil {
		return err
	}
	return updateRows(ctx, shape.RelationOfSelections(s.having(manifest.Postimage)), replaced, edits)
}

func (s *replayedCommit) replaceAll(ctx context.Context, edits *edit.Edits) error {
	rows, err := rowsAt(ctx, s.from, s.version)
	if err != nil {
		return err
	}
	err = edits.Rows.NewScan(ctx, nil).EachWithIDs(func(_ *batch.Batch, places []view.RowID) error {
		edits.Delete(places)
		return nil
	})
	if err != nil {
		return err
	}
	return copyRows(ctx, rows, edits.Rows.Projection.Layout, nil, edits.Insert)
}

var errNotInTable = errors.New("its change data has rows that the version before does not; leave out --history")

// removeRows deletes the native rows that are equal to deleted ones, and returns the places of those that are equal to preimages.
func removeRows(ctx context.Context, leaving view.Relation, edits *edit.Edits, sorter *spill.Sorter) (replaced []view.RowID, err error) {
	missing := leaving.Count()
	matcher := view.Matcher{Scans: []*view.Scan{edits.Rows.ScanAll(ctx), leaving.ScanAll(ctx)}, Cancel: func(native, place view.RowID) {
		if missing--; leaving.Files[place.File()-len(edits.Rows.Files)].Selections()[0].Change == manifest.Preimage {
			replaced = append(replaced, native)
		} else {
			edits.Delete([]view.RowID{native})
		}
	}}
	if err = matcher.Run(sorter); err == nil && missing > 0 {
		err = errNotInTable
	}
	return replaced, err
}

// updateRows gives each postimage any one of the places, since a version records which rows were updated, but not to what.
func updateRows(ctx context.Context, postimages view.Relation, places []view.RowID, edits *edit.Edits) error {
	if postimages.Count() != int64(len(places)) {
		edits.Delete(places)
		return copyRows(ctx, postimages, edits.Rows.Projection.Layout, nil, edits.Insert)
	}
	all := make([]int, len(edits.Rows.Projection.Layout.Columns))
	for column := range all {
		all[column] = column
	}
	assignment := edits.Assign(all)
	return copyRows(ctx, postimages, assignment.Layout, nil, func(b *batch.Batch) error {
		defer func() { places = places[b.Rows:] }()
		return edits.Update(places[:b.Rows], assignment, b)
	})
}
