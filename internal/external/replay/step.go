package replay

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/external/attached"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/match"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/schema"
)

// Step is one commit of the source.
type Step struct {
	// Edit Narrows only if the step touches no rows.
	Edit *evolve.Edit

	from     *attached.History
	version  int64
	changes  *attached.Changes
	replaces bool // all rows, since the old ones cannot be compared with the new
}

// NewStep takes the native schema, and the greatest field id that it has ever had.
func NewStep(ctx context.Context, from *attached.History, version int64, native schema.Schema, lastID int32) (*Step, error) {
	changes, err := from.Changes(ctx, version)
	if err != nil {
		return nil, err
	}
	s := &Step{from: from, version: version, changes: changes, replaces: changes.Replaces}
	s.replaces = s.replaces || s.revalues(changes.After.Schema.Fields)
	if !s.replaces {
		s.replaces, err = s.revives(ctx)
	}
	f := follower{Lineage: changes.Lineage, native: map[int32]*schema.Field{}, lastID: lastID, converts: !s.TouchesRows()}
	s.Edit = f.edit(native)
	s.replaces = s.replaces || f.replaces
	return s, err
}

// revalues reports whether the source now shows other values in some fields of its old files than a native table would.
func (s *Step) revalues(fields []schema.Field) bool {
	before, after := s.changes.Before, s.changes.After
	return slices.ContainsFunc(fields, func(f schema.Field) bool {
		was := s.changes.Was[f.ID]
		if was == nil { // the rows that leave have its default, and revives looks at those that stay
			return after.Naming.Defaults[f.ID].IsSet && s.Deletes()
		}
		return after.Coercer != nil && after.Coercer.Coercion(&was.Type, &f.Type) != nil ||
			!reflect.DeepEqual(before.Naming.Defaults[was.ID], after.Naming.Defaults[f.ID]) || s.revalues(f.Type.Fields)
	})
}

// revives reports whether a new field has values in rows that the step leaves alone, as it does when a restore undoes a drop.
func (s *Step) revives(ctx context.Context) (bool, error) {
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
	for i, rows := range []view.Relation{all, all.Shape.Selected(s.having(manifest.Insert, manifest.Postimage))} {
		scan := rows.NewScan(ctx, columns)
		err = errors.Join(err, scan.Each(func(b *batch.Batch) error {
			counts[i] += s.countNew(b, scan.Layout.Columns)
			return nil
		}))
	}
	return counts[0] != counts[1], err
}

func (s *Step) hasNew(f *schema.Field) bool {
	return s.changes.Was[f.ID] == nil || slices.ContainsFunc(f.Type.Fields, func(member schema.Field) bool { return s.hasNew(&member) })
}

// countNew counts the entries at which a new field is not null.
func (s *Step) countNew(b *batch.Batch, nodes []batch.Node) (count int) {
	for i := range nodes {
		n := &nodes[i]
		if s.changes.Was[n.Field.ID] != nil {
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

// TouchesRows reports whether there is anything to Apply.
func (s *Step) TouchesRows() bool { return s.replaces || len(s.changes.Rows) > 0 }

// Deletes reports whether Apply needs the native rows.
func (s *Step) Deletes() bool {
	return s.replaces || len(s.having(manifest.Delete, manifest.Preimage)) > 0
}

func (s *Step) having(changes ...string) []manifest.Selection {
	return slices.DeleteFunc(slices.Clone(s.changes.Rows), func(rows manifest.Selection) bool { return !slices.Contains(changes, rows.Change) })
}

// Apply makes the edits, whose rows are in the schema of the step's Edit.
func (s *Step) Apply(ctx context.Context, edits *edit.Edits, sorter *spill.Sorter) error {
	table, columns := edits.Rows.Shape.Layout, s.changes.After
	if s.replaces {
		return s.replaceAll(ctx, edits)
	}
	columns.Schema.Fields = withNullability(columns.Schema.Fields, table.Schema.Fields)
	shape, err := s.from.ShapeOf(columns, view.NoStamps)
	if err != nil {
		return err
	}
	var replaced []view.Place
	if s.Deletes() {
		if replaced, err = remove(ctx, shape.Selected(s.having(manifest.Delete, manifest.Preimage)), edits, sorter); err != nil {
			return err
		}
	}
	if err := Copy(ctx, shape.Selected(s.having(manifest.Insert)), table, nil, edits.Insert); err != nil {
		return err
	}
	return update(ctx, shape.Selected(s.having(manifest.Postimage)), replaced, edits)
}

func (s *Step) replaceAll(ctx context.Context, edits *edit.Edits) error {
	rows, err := rowsAt(ctx, s.from, s.version)
	if err != nil {
		return err
	}
	err = edits.Rows.NewScan(ctx, nil).EachPlaced(func(_ *batch.Batch, places []view.Place) error {
		edits.Delete(places)
		return nil
	})
	if err != nil {
		return err
	}
	return Copy(ctx, rows, edits.Rows.Shape.Layout, nil, edits.Insert)
}

var errNotInTable = errors.New("its change data has rows that the version before does not; leave out --history")

// remove deletes the native rows that are equal to deleted ones, and returns the places of those that are equal to preimages.
func remove(ctx context.Context, leaving view.Relation, edits *edit.Edits, sorter *spill.Sorter) (replaced []view.Place, err error) {
	missing := leaving.Count()
	job := match.Job{Rows: []view.Relation{edits.Rows, leaving}, Cancel: func(native, place view.Place) {
		if missing--; leaving.Parts[place.Part()-len(edits.Rows.Parts)].Selections()[0].Change == manifest.Preimage {
			replaced = append(replaced, native)
		} else {
			edits.Delete([]view.Place{native})
		}
	}}
	if err = job.Run(ctx, sorter); err == nil && missing > 0 {
		err = errNotInTable
	}
	return replaced, err
}

// update gives each postimage any one of the places, since a version records which rows were updated, but not to what.
func update(ctx context.Context, postimages view.Relation, places []view.Place, edits *edit.Edits) error {
	if postimages.Count() != int64(len(places)) {
		edits.Delete(places)
		return Copy(ctx, postimages, edits.Rows.Shape.Layout, nil, edits.Insert)
	}
	all := make([]int, len(edits.Rows.Shape.Layout.Columns))
	for column := range all {
		all[column] = column
	}
	assignment := edits.Assign(all)
	return Copy(ctx, postimages, assignment.Layout, nil, func(b *batch.Batch) error {
		defer func() { places = places[b.Rows:] }()
		return edits.Update(places[:b.Rows], assignment, b)
	})
}
