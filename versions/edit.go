package versions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/revise"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/meta"
)

// Edit evaluates a statement in the table's turn, and commits what it does. It is for package sqlrun.
func (t *Table) Edit(ctx context.Context, statement edit.Statement, options WriteOptions) (Result, error) {
	w := write{table: t, operation: statement.Operation, predicate: statement.Predicate, evaluate: statement.Evaluate, mode: keyed.Append, options: options}
	w.needsRecords = true
	return w.run(ctx, w.edit)
}

func (w *write) edit(ctx context.Context) (Result, error) {
	return w.commitInTurn(ctx, func(s turnState) (effect, error) {
		w.start, w.definition = s.state, s.definition
		e, err := w.editIn(ctx, s)
		for w.learnsType(err) {
			w.draft.Discard(ctx)
			if err = w.redefine(evolve.Start(s.definition.Schema, s.definition.LastFieldID)); err == nil {
				e, err = w.editIn(ctx, s)
			}
		}
		return e, err
	})
}

func (w *write) editIn(ctx context.Context, s turnState) (effect, error) {
	options := w.stageOptions(batch.NewLayout(w.definition.Schema))
	if w.isKeyed() {
		return w.editKeyed(ctx, s, options)
	}
	return w.editPlain(ctx, s, options)
}

// editKeyed deletes the rows that change, and appends what they become. The keys tell which of those are updates.
func (w *write) editKeyed(ctx context.Context, s turnState, options stage.Options) (e effect, err error) {
	defer func() { err = explainKeyFault(err) }()
	intake, err := keyed.NewIntake(ctx, w.keyedOptions(options))
	if err != nil {
		return e, err
	}
	defer intake.Close()
	outcome, err := w.stageEdits(ctx, s, intake, intake)
	if err == nil {
		err = s.remove(ctx, outcome, func(f *revise.StoredFile) *roaring.Bitmap { return &f.Deleted })
	}
	if err != nil {
		return e, err
	}
	return w.applyKeyed(ctx, intake, s, options.Table.Schema)
}

// explainKeyFault leaves out the row's number, since a statement's rows come in no order.
func explainKeyFault(err error) error {
	fault, isOfRow := errors.AsType[*keyed.RowError](err)
	if !isOfRow {
		return err
	}
	if taken, isTaken := errors.AsType[*keyed.TakenKeyError](fault.Err); isTaken {
		return errorOf(taken, "two rows would have the key %s; give each a key of its own, or delete one first", taken.Key)
	}
	return fmt.Errorf("column %q: %w", fault.Column, fault.Err)
}

func (w *write) editPlain(ctx context.Context, s turnState, options stage.Options) (e effect, err error) {
	staged := stage.NewWriter(ctx, options)
	updates := &updateSink{Writer: staged, rows: map[int]*[2]int64{}}
	outcome, err := w.stageEdits(ctx, s, staged, updates)
	if err == nil {
		err = s.remove(ctx, outcome, func(f *revise.StoredFile) *roaring.Bitmap { return &f.Replaced })
	}
	if err != nil {
		return e, err
	}
	updates.mark(s.revision.Add(w.files))
	return w.revise(ctx, s, effectOf(s.revision), nil)
}

// updateSink notes where updated rows are staged. They come after all the inserted ones.
type updateSink struct {
	*stage.Writer
	rows map[int]*[2]int64 // by partition, the first and the last
}

func (u *updateSink) Add(b *batch.Batch) error {
	err := u.Writer.Add(b)
	for _, place := range u.Places() {
		if u.rows[place.Partition] == nil {
			u.rows[place.Partition] = &[2]int64{place.Row}
		}
		u.rows[place.Partition][1] = place.Row
	}
	return err
}

func (u *updateSink) mark(files []*revise.NewFile) {
	for partition, rows := range u.rows {
		for row := rows[0]; row <= rows[1]; row++ {
			file, position := u.Locate(stage.Place{Partition: partition, Row: row})
			files[file].Updates.Add(position)
		}
	}
}

// stageEdits evaluates the statement. Inserted rows go to staged, and changed ones reach it through updates.
func (w *write) stageEdits(ctx context.Context, s turnState, staged stager, updates edit.Sink) (outcome edit.Outcome, err error) {
	d := w.definition
	rows, err := w.newestRows(s, d)
	if err != nil {
		return outcome, staged.Abandon(err)
	}
	edits := edit.New(rows, columnsOf(d, slices.Concat(d.Key, d.Precombine, d.PartitionBy)), staged, w.newSorter())
	defer edits.Close()
	if err = w.evaluate(ctx, edits); err == nil {
		outcome, err = edits.Settle(ctx, updates)
	}
	if err != nil {
		return outcome, staged.Abandon(err)
	}
	w.files, w.definition.Schema, err = staged.Finish()
	return outcome, err
}

// newestRows returns the rows at the start of the turn as a definition shows them, with a part for each record.
func (w *write) newestRows(s turnState, d meta.Definition) (view.Relation, error) {
	shape, err := w.draftShape(d)
	if err != nil {
		return view.Relation{}, err
	}
	return shape.Whole(filesOf(s.records)), nil
}

// remove notes in the revision the rows that have left. Those that were changed go where changedIn says.
func (s *turnState) remove(ctx context.Context, outcome edit.Outcome, changedIn func(*revise.StoredFile) *roaring.Bitmap) error {
	for part, record := range s.records {
		deleted, changed := outcome.Deleted[part], outcome.Changed[part]
		if deleted == nil && changed == nil {
			continue
		}
		f, err := s.revision.Stored(ctx, record)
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
