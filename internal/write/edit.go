package write

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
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
		return txn.Commit(ctx, AllFiles, func(h Head) (Effect, error) { return op.Effect(ctx, txn, h) })
	})
}

// Effect evaluates the operation on a head that has all its files.
func (op Edit) Effect(ctx context.Context, txn *Txn, h Head) (Effect, error) {
	s := &staging{txn: txn, rules: keyRules{mode: keyed.Append}}
	s.restart(h.State)
	attempt := op.editPlain
	if s.isKeyed() {
		attempt = op.editKeyed
	}
	e, err := attempt(ctx, s, h)
	for s.learnsType(err) {
		txn.Pending.Discard(ctx)
		if err = s.redefine(evolve.NewEditor(h.Definition.Schema, h.Definition.LastFieldID)); err == nil {
			e, err = attempt(ctx, s, h)
		}
	}
	return e, err
}

// editKeyed deletes the rows that change, and appends what they become. The keys tell which of those are updates.
func (op Edit) editKeyed(ctx context.Context, s *staging, h Head) (e Effect, err error) {
	defer func() { err = explainKeyFault(err) }()
	layout := batch.NewLayout(s.definition.Schema)
	intake, err := keyed.NewWriter(ctx, s.options(layout))
	if err != nil {
		return e, err
	}
	defer intake.Close()
	outcome, err := op.stage(ctx, s, h, intake, intake)
	if err == nil {
		err = h.remove(ctx, outcome, func(f *edit.StoredFile) *roaring.Bitmap { return &f.Deleted })
	}
	if err != nil {
		return e, err
	}
	return s.applyKeyed(ctx, h, intake, layout.Schema)
}

func (op Edit) editPlain(ctx context.Context, s *staging, h Head) (e Effect, err error) {
	staged := stage.NewWriter(ctx, s.options(batch.NewLayout(s.definition.Schema)).Stage)
	updates := &updateSink{Writer: staged, rows: map[int]*[2]int64{}}
	outcome, err := op.stage(ctx, s, h, staged, updates)
	if err == nil {
		err = h.remove(ctx, outcome, func(f *edit.StoredFile) *roaring.Bitmap { return &f.Replaced })
	}
	if err != nil {
		return e, err
	}
	updates.mark(h.Revision.Add(s.files))
	return s.finish(ctx, h, effectOf(h.Revision), nil)
}

// stage evaluates the statement. Inserted rows go to staged, and changed rows reach it through updates.
func (op Edit) stage(ctx context.Context, s *staging, h Head, staged stager, updates edit.Sink) (outcome edit.Outcome, err error) {
	d := s.definition
	shape, err := s.txn.Shape(d)
	if err != nil {
		return outcome, staged.Abandon(err)
	}
	anchors := d.ColumnsOf(slices.Concat(d.Key, d.Precombine, d.PartitionBy))
	edits := edit.New(shape.RelationOfFiles(manifest.Files(h.Files)), anchors, staged, s.txn.NewSorter())
	defer edits.Close()
	if err = op.Evaluate(ctx, edits); err == nil {
		outcome, err = edits.Apply(ctx, updates)
	}
	if err != nil {
		return outcome, staged.Abandon(err)
	}
	s.files, s.definition.Schema, err = staged.Finish()
	return outcome, err
}

// explainKeyFault leaves out the row's number, since a statement's rows come in no order.
func explainKeyFault(err error) error {
	fault, isOfRow := errors.AsType[*keyed.RowError](err)
	if !isOfRow {
		return err
	}
	if taken, isTaken := errors.AsType[*keyed.DuplicateKeyError](fault.Err); isTaken {
		return lake.Errorf(taken, "two rows would have the key %s; give each a key of its own, or delete one first", taken.Key)
	}
	return fmt.Errorf("column %q: %w", fault.Column, fault.Err)
}

// updateSink notes where updated rows are staged. They come after all the inserted ones.
type updateSink struct {
	*stage.Writer
	rows map[int]*[2]int64 // by partition, the first and the last
}

func (u *updateSink) Add(b *batch.Batch) error {
	err := u.Writer.Add(b)
	for _, place := range u.Refs() {
		if u.rows[place.Partition] == nil {
			u.rows[place.Partition] = &[2]int64{place.Row}
		}
		u.rows[place.Partition][1] = place.Row
	}
	return err
}

func (u *updateSink) mark(files []*edit.NewFile) {
	for partition, rows := range u.rows {
		for row := rows[0]; row <= rows[1]; row++ {
			file, position := u.Locate(stage.RowRef{Partition: partition, Row: row})
			files[file].Updates.Add(position)
		}
	}
}

// remove notes in the revision the rows that have left. Those that were changed go where changedIn says.
func (h *Head) remove(ctx context.Context, outcome edit.Outcome, changedIn func(*edit.StoredFile) *roaring.Bitmap) error {
	for part, record := range h.Files {
		deleted, changed := outcome.Deleted[part], outcome.Changed[part]
		if deleted == nil && changed == nil {
			continue
		}
		f, err := h.Revision.Stored(ctx, record)
		if err != nil {
			return err
		}
		if deleted != nil {
			f.Deleted.Or(deleted)
		}
		if changed != nil {
			changedIn(f).Or(changed)
		}
	}
	return nil
}
