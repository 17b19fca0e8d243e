package write

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
)

// Edit is an UPDATE, DELETE or MERGE: an operation that works out its changes from the table's newest rows.
// It holds the table's write lock throughout.
type Edit struct {
	Operation, Predicate string // for the commit record
	Evaluate             func(context.Context, *edit.Edits) error
}

// Run commits the operation.
func (op Edit) Run(ctx context.Context, table *lake.Table, options Options) (Result, error) {
	txn := NewTxn(table, op.Operation, options)
	txn.Record.Predicate, txn.byName = op.Predicate, true
	return txn.Run(ctx, func(ctx context.Context) (Result, error) {
		if len(txn.Start.Definition.Key) > 0 {
			if err := txn.KeepDryRunFiles(ctx); err != nil {
				return Result{}, err
			}
		}
		return txn.commitAfresh(ctx, AllFiles, func(h Head) (Effect, error) { return op.Effect(ctx, txn, h) })
	})
}

// Effect evaluates the operation on a head that has all its files.
func (op Edit) Effect(ctx context.Context, txn *Txn, h Head) (Effect, error) {
	s := &staging{txn: txn, rules: keyed.Rules{Mode: keyed.Append}}
	s.restart(h.State)
	attempt := op.editPlain
	if s.isKeyed() {
		attempt = op.editKeyed
	}
	e, err := attempt(ctx, s, h)
	for s.learnsType(err) {
		txn.Pending.Discard(ctx)
		var editor *evolve.Editor
		if editor, err = txn.newEditor(ctx, h.State); err == nil {
			err = s.redefine(editor)
		}
		if err == nil {
			e, err = attempt(ctx, s, h)
		}
	}
	return e, err
}

// editKeyed deletes the rows that change, and appends their new values. A new row that has a deleted row's key becomes an update.
func (op Edit) editKeyed(ctx context.Context, s *staging, h Head) (e Effect, err error) {
	defer func() { err = explainKeyFault(err) }()
	layout := batch.NewLayout(s.definition.Schema)
	writer, err := keyed.NewWriter(ctx, s.options(layout))
	if err != nil {
		return e, err
	}
	defer writer.Close()
	if err := op.stage(ctx, s, h, writer, nil); err != nil {
		return e, err
	}
	return s.applyKeyed(ctx, h, writer, layout.Schema)
}

func (op Edit) editPlain(ctx context.Context, s *staging, h Head) (e Effect, err error) {
	staged := stage.NewWriter(ctx, s.options(batch.NewLayout(s.definition.Schema)).Stage)
	updates := edit.NewTracker(staged)
	if err := op.stage(ctx, s, h, staged, updates); err != nil {
		return e, err
	}
	updates.Mark(h.Revision.AddUnkeyed(s.files, manifest.NoRows))
	return s.finish(ctx, h, effectOf(h.Revision), nil)
}

// stage evaluates the statement. Inserted rows go to staged, and so do changed rows, through updates if the table has no key.
func (op Edit) stage(ctx context.Context, s *staging, h Head, staged stager, updates *edit.Tracker) error {
	d := s.definition
	projection, err := s.txn.Projection(d)
	if err != nil {
		return staged.Abandon(err)
	}
	roleColumns := d.ColumnsOf(slices.Concat(d.Key, d.Precombine, d.PartitionColumns()))
	edits := edit.New(h.rows(projection), roleColumns, staged, s.txn.NewSorter())
	defer edits.Close()
	edits.InsertFiles = func(files *input.Reader) error { return files.Feed(ctx, destinationOf(d), staged) }
	if writer, isKeyed := staged.(*keyed.Writer); isKeyed {
		edits.AllowReplacing = writer.AllowReplacing
	}
	if err = op.Evaluate(ctx, edits); err == nil {
		err = edits.Apply(ctx, h.Revision, h.Files, updates)
	}
	if err != nil {
		return staged.Abandon(err)
	}
	s.files, s.definition.Schema, err = staged.Finish()
	return err
}

// explainKeyFault words the error of one row for a statement. It leaves out the row's number, since a statement's rows have
// no order.
func explainKeyFault(err error) error {
	fault, isOfRow := errors.AsType[*keyed.RowError](err)
	if !isOfRow {
		return err
	}
	if duplicate, isDuplicate := errors.AsType[*keyed.DuplicateKeyError](fault.Err); isDuplicate {
		return lake.Errorf(duplicate, "two rows would have the key %s; give each a key of its own, or delete one first", duplicate.Key)
	}
	return fmt.Errorf("column %q: %w", fault.Column, fault.Err)
}
