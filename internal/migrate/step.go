package migrate

import (
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/attached"
	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/edit"
	"lakefs-mount/internal/evolve"
	"lakefs-mount/internal/extsort"
	"lakefs-mount/internal/match"
	"lakefs-mount/internal/view"
	"lakefs-mount/schema"
)

// Step is one commit of the source.
type Step struct {
	// Edit Narrows only if the step touches no rows.
	Edit *evolve.Edit

	changes  *attached.Changes
	replaces bool // all rows, since the old ones cannot be compared with the new
}

// NewStep takes the native schema, and the greatest field id that it has ever had.
func NewStep(native schema.Schema, lastID int32, changes *attached.Changes) *Step {
	f := follower{Lineage: attached.LineageOf(changes.Before, changes.After), native: map[int32]*schema.Field{}, lastID: lastID}
	f.converts = len(changes.Rows) == 0 && !f.Replaces
	s := &Step{Edit: f.edit(changes.Before.Schema, changes.After.Schema, native), changes: changes}
	s.replaces = f.Replaces
	return s
}

// TouchesRows reports whether there is anything to Apply.
func (s *Step) TouchesRows() bool { return s.replaces || len(s.changes.Rows) > 0 }

// Deletes reports whether Apply needs the native rows.
func (s *Step) Deletes() bool { return s.replaces || len(s.having(view.Delete, view.Preimage)) > 0 }

func (s *Step) having(changes ...string) []view.Selection {
	return slices.DeleteFunc(slices.Clone(s.changes.Rows), func(rows view.Selection) bool { return !slices.Contains(changes, rows.Change) })
}

// Apply makes the edits, whose rows are in the schema of the step's Edit.
func (s *Step) Apply(ctx context.Context, from *attached.History, version int64, edits *edit.Edits, sorter *extsort.Sorter) error {
	table, columns := edits.Rows.Shape.Layout, s.changes.After
	if s.replaces {
		return replaceAll(ctx, from, version, edits)
	}
	columns.Schema.Fields = withNullability(columns.Schema.Fields, table.Schema.Fields)
	shape, err := from.ShapeOf(columns, view.NoStamps)
	if err != nil {
		return err
	}
	var replaced []view.Place
	if s.Deletes() {
		if replaced, err = remove(ctx, shape.Selected(s.having(view.Delete, view.Preimage)), edits, sorter); err != nil {
			return err
		}
	}
	if err := Copy(ctx, shape.Selected(s.having(view.Insert)), table, nil, edits.Insert); err != nil {
		return err
	}
	return update(ctx, shape.Selected(s.having(view.Postimage)), replaced, edits)
}

func replaceAll(ctx context.Context, from *attached.History, version int64, edits *edit.Edits) error {
	f, err := from.Folder(ctx, view.NoStamps, -1, version)
	if err != nil {
		return err
	}
	parts, err := f.Counted(ctx, f.Parts)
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
	return Copy(ctx, view.Relation{Shape: f.Shape, Parts: parts}, edits.Rows.Shape.Layout, nil, edits.Insert)
}

var errNotInTable = errors.New("its change data has rows that the version before does not; leave out --history")

// remove deletes the native rows that are equal to deleted ones, and returns the places of those that are equal to preimages.
func remove(ctx context.Context, leaving view.Relation, edits *edit.Edits, sorter *extsort.Sorter) (replaced []view.Place, err error) {
	missing := leaving.Count()
	job := match.Job{Rows: []view.Relation{edits.Rows, leaving}, Cancel: func(native, place view.Place) {
		if missing--; leaving.Parts[place.Part()-len(edits.Rows.Parts)].Selections()[0].Change == view.Preimage {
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
