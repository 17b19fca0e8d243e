package versions

import (
	"context"
	"fmt"

	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/keyed"
)

// OverwriteWhere is Overwrite for just the rows that a predicate selects, as it must all the new ones. It is for package sqlrun.
func (t *Table) OverwriteWhere(ctx context.Context, inputs []Input, where edit.Predicate, options OverwriteOptions) (Result, error) {
	w := write{
		table: t, operation: operationOverwrite, mode: keyed.Replace, inputs: inputs, options: options.WriteOptions, overwrite: options,
		predicate: where.Text, where: &where, needsRecords: true,
	}
	return w.run(ctx, w.load)
}

// refuseOutsiders finds a staged row that fails the predicate. A repeat of the write would not replace it, but add it again.
func (w *write) refuseOutsiders(ctx context.Context) error {
	shape, err := w.draftShape(w.definition)
	if err != nil {
		return err
	}
	staged := view.Relation{Shape: shape}
	for _, f := range w.files {
		f.Written = w.start.entry.Head + 1
		staged.Parts = append(staged.Parts, shape.Part(f))
	}
	return w.where.Select(ctx, staged, true, func(places []view.Place) error {
		row, err := edit.Describe(ctx, staged, places[0])
		if err != nil {
			return err
		}
		return fmt.Errorf("the new row %s does not meet the predicate; leave it out of the input, or widen the predicate", row)
	})
}

// deleteSelected notes in the revision the stored rows that the overwrite replaces.
func (w *write) deleteSelected(ctx context.Context, s turnState) error {
	next, _, err := w.nextDefinition(s.state) // the predicate may name a column that the input adds
	if err != nil {
		return err
	}
	rows, err := w.newestRows(s, next)
	if err != nil {
		return err
	}
	edits := edit.New(rows, nil, nil, w.newSorter())
	defer edits.Close()
	err = w.where.Select(ctx, rows, false, func(places []view.Place) error {
		edits.Delete(places)
		return nil
	})
	if err != nil {
		return err
	}
	outcome, err := edits.Settle(ctx, nil)
	if err != nil {
		return err
	}
	return s.remove(ctx, outcome, nil)
}
