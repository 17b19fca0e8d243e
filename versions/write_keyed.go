package versions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"lakefs-mount/internal/keyed"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/revise"
	"lakefs-mount/internal/source"
	"lakefs-mount/internal/stage"
	"lakefs-mount/internal/view"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// runKeyed stages the input with no lock, then takes the table's turn to look up its keys and commit.
func (w *write) runKeyed(ctx context.Context, inputs *source.Set, target source.Target, options stage.Options) (result Result, err error) {
	defer func() {
		if fault, isOfRow := errors.AsType[*keyed.RowError](err); isOfRow {
			err = inputs.Blame(fault.Ordinal, fault.Column, fault.Err)
		}
	}()
	intake, err := keyed.NewIntake(ctx, keyed.Options{
		Mode: w.mode, Key: columnsOf(w.definition, w.definition.Key), Precombine: columnsOf(w.definition, w.definition.Precombine),
		OpColumn: w.opColumn, Stage: options, Sort: w.table.lake.sortSizes, Notice: w.options.notice,
	})
	if err != nil {
		return Result{}, err
	}
	defer intake.Close()
	intake.Adjust(&target)
	if err := w.stage(ctx, inputs, target, intake); err != nil {
		return Result{}, err
	}

	endTurn, err := w.takeTurn(ctx)
	if err != nil {
		return Result{}, err
	}
	defer endTurn()
	found, err := w.readTurnState(ctx)
	if err != nil {
		return Result{}, err
	}
	if found.receipt != nil {
		return w.result(*found.receipt, true), nil
	}
	e, err := w.applyKeyed(ctx, intake, found, target.Layout.Schema)
	if err == nil && w.operation == operationCreate && !w.options.DryRun {
		err = w.table.lake.upgrade()
	}
	if err != nil {
		return Result{}, err
	}
	return w.commit(ctx, func(_ *meta.Tx, s state) (effect, error) {
		if s.entry.Head != found.entry.Head && !w.options.DryRun {
			return e, fmt.Errorf("%s got a commit out of turn, so nothing was written; try again, and leave the lock files in %s alone", w.table.name, metaFolder)
		}
		return e, nil
	})
}

// takeTurn keeps other writers of a keyed table out. Nobody else knows a new table, and a dry run commits nothing.
func (w *write) takeTurn(ctx context.Context) (end func(), err error) {
	if w.operation == operationCreate || w.options.DryRun {
		return func() {}, nil
	}
	db, err := w.table.lake.readable()
	if err != nil {
		return nil, err
	}
	return db.Turn(ctx, w.table.id)
}

// turnState is the table as a write finds it at the start of its turn.
type turnState struct {
	state
	runs     []meta.StackedRun
	revision *revise.Revision
}

func (w *write) readTurnState(ctx context.Context) (s turnState, err error) {
	err = w.table.lake.view(ctx, func(tx *meta.Tx) (err error) {
		if s.state, err = w.inspect(tx); err != nil || s.receipt != nil {
			return err
		}
		if s.runs, err = tx.Runs(s.entry.ID, s.head); err == nil {
			s.revision, err = w.startRevision(tx, s.state)
		}
		return err
	})
	if s.revision != nil {
		s.revision.Find = func(seq int64) (r meta.Record, found bool, err error) {
			err = w.table.lake.view(ctx, func(tx *meta.Tx) (err error) {
				r, found, err = tx.RecordIn(s.entry.ID, seq, s.entry.Head) // a dry run may be overtaken
				return err
			})
			return r, found, err
		}
	}
	return s, err
}

// applyKeyed writes all that the commit needs, and makes it durable.
func (w *write) applyKeyed(ctx context.Context, intake *keyed.Intake, s turnState, unstaged schema.Schema) (e effect, err error) {
	table := keyed.Table{Revision: s.revision}
	for _, run := range s.runs {
		table.Runs = append(table.Runs, run.Run)
	}
	if table.Shape, err = w.draftShape(s.state, w.definition.Schema); err != nil {
		return e, err
	}
	outcome, err := intake.Apply(ctx, table)
	if err != nil {
		return e, err
	}
	// Staging masks an integer column for any null, but one in a row that lost is not in the table.
	for i := range outcome.Schema.Fields {
		if f := &outcome.Schema.Fields[i]; f.Masked && !unstaged.Fields[i].Masked {
			if f.Masked, err = s.revision.AddsNull(ctx, table.Shape, i); err != nil {
				return e, err
			}
		}
	}
	e, w.definition.Schema = effectOf(s.revision), outcome.Schema
	e.stale, e.touches = outcome.Stale, e.touches || len(outcome.Runs) > 0 // a delete marker is a row too
	if !e.touches || w.options.DryRun {
		return e, nil
	}

	shape, err := w.draftShape(s.state, outcome.Schema)
	if err == nil {
		e.Result, err = s.revision.Write(ctx, shape, w.definition.Options[mergeOption] == string(MergeOnWrite))
	}
	if err != nil {
		return e, err
	}
	runs, err := keyindex.Tidy(ctx, w.draft, slices.Concat(outcome.Runs, table.Runs), func(entry keyindex.Entry) (bool, error) {
		return s.revision.MayHold(ctx, entry.Seq, entry.Row)
	})
	if err != nil {
		return e, err
	}
	e.runs = stack(runs, s.runs, s.entry.LastRun)
	names := e.Objects()
	for _, run := range runs {
		names[run.Object] = true
	}
	return e, w.draft.Keep(ctx, names)
}

// draftShape shows the write's own files too, with the masks of the table and of a staged schema.
func (w *write) draftShape(s state, staged schema.Schema) (*view.Shape, error) {
	merged, _, err := w.nextDefinition(s, staged)
	if err != nil {
		return nil, err
	}
	return view.NewShape(view.Table{ID: w.table.id, Schema: merged.Schema, Store: w.draft}, view.NoStamps)
}

// stack numbers the runs that are new, which lie on top of those that are left of the old.
func stack(runs []keyindex.Run, old []meta.StackedRun, lastNumber int64) []meta.StackedRun {
	stacked := make([]meta.StackedRun, len(runs))
	var below int64
	for i, run := range slices.Backward(runs) {
		if same := slices.IndexFunc(old, func(r meta.StackedRun) bool { return r.Run == run }); same >= 0 {
			stacked[i] = old[same]
		} else {
			lastNumber++
			stacked[i] = meta.StackedRun{Run: run, Number: lastNumber, Below: below}
		}
		below = stacked[i].Number
	}
	return stacked
}
