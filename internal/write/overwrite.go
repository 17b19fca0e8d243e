package write

import (
	"context"
	"errors"
	"fmt"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/schema"
)

// Overwrite replaces the table's rows with the rows of its inputs: all of them, some partitions, or those that a predicate selects.
// If the table has a key, only the rows that differ count as changes.
type Overwrite struct {
	Inputs     []input.Input
	Partitions bool            // replace only the partitions that the inputs have rows for
	Where      *edit.Predicate // replace only the rows that it selects; it must select every new row too
	// An input with no rows, or one that lacks columns, is taken for a mistake unless these allow it. Each file is checked by
	// itself, struct fields included. A JSON file has a column if any line has it, even as null. A text file with no rows
	// lacks nothing.
	AllowEmpty, AllowMissing bool
}

// Run commits the operation.
func (op Overwrite) Run(ctx context.Context, table *lake.Table, options Options) (Result, error) {
	txn := NewTxn(table, lake.OpOverwrite, options)
	if op.Where != nil {
		txn.Record.Predicate, txn.byName = op.Where.Text, true
	}
	return runLoad(ctx, txn, op, op.Inputs, func() error {
		switch {
		case op.Partitions && op.Where != nil:
			return errors.New("an overwrite replaces partitions or the rows of a predicate; give only one")
		case op.Partitions && len(txn.Start.Definition.PartitionColumns()) == 0:
			return fmt.Errorf("%s has no partitions; leave out --partitions to replace all its rows", table.Name)
		}
		return nil
	})
}

var _ replacer = Overwrite{}

func (op Overwrite) scope() manifest.Scope {
	switch {
	case op.Where != nil:
		return manifest.SelectedRows
	case op.Partitions:
		return manifest.WrittenPartitions
	}
	return manifest.AllRows
}

func (op Overwrite) readsStaged() bool { return op.Where != nil }

func (Overwrite) rules() keyed.Rules { return keyed.Rules{Mode: keyed.Replace} }

func (op Overwrite) destination(ctx context.Context, l *loader) (input.Destination, error) {
	dest, err := l.fit(ctx, func(*input.Destination) {})
	if !op.AllowMissing {
		stored := l.start.Definition.LastFieldID // a field that the write itself adds has no values to lose
		dest.Needed = func(f *schema.Field) bool { return f.ID <= stored }
	}
	return dest, err
}

// checkStaged refuses a new row that fails the predicate, since a repeat of the write would add that row again.
func (op Overwrite) checkStaged(ctx context.Context, l *loader) error {
	if len(l.files) == 0 && !op.AllowEmpty {
		return errors.New("the input has no rows; if that is meant, say so with --allow-empty")
	} else if op.Where == nil {
		return nil
	}
	projection, err := l.txn.Projection(l.definition)
	if err != nil {
		return err
	}
	staged := view.Relation{Projection: projection}
	for _, f := range l.files {
		f.Written = l.start.Entry.Head + 1
		staged.Files = append(staged.Files, projection.Serve(f))
	}
	return op.Where.Select(ctx, staged, true, func(ids []view.RowID) error {
		row, err := edit.Describe(ctx, staged, ids[0])
		if err != nil {
			return err
		}
		return fmt.Errorf("the new row %s does not meet the predicate; leave it out of the input, or widen the predicate", row)
	})
}

// remove notes in the head's revision the rows that leave.
func (op Overwrite) remove(ctx context.Context, l *loader, h Head) error {
	projection, err := l.nextProjection(h.State) // a predicate may name a column that the input adds
	if err != nil {
		return err
	} else if op.Where != nil {
		return op.removeSelected(ctx, l.txn, h, projection)
	}
	written := map[string]bool{}
	for _, f := range l.files {
		written[f.Partition.Key()] = true
	}
	for _, r := range h.Files {
		if !op.Partitions || written[projection.Partition(&r.File).Key()] {
			h.Revision.Clear(r)
		}
	}
	return nil
}

func (op Overwrite) removeSelected(ctx context.Context, txn *Txn, h Head, projection *view.Projection) error {
	rows := h.rows(projection)
	edits := edit.New(rows, nil, nil, txn.NewSorter())
	defer edits.Close()
	err := op.Where.Select(ctx, rows, false, func(ids []view.RowID) error {
		edits.Delete(ids)
		return nil
	})
	if err != nil {
		return err
	}
	return edits.Apply(ctx, h.Revision, h.Files, nil)
}
