package versions

import (
	"context"
	"fmt"

	"lakefs-mount/internal/revise"
	"lakefs-mount/meta"
)

// takeTurn keeps the table's other writers from committing, until leaveTurn. The write
// may have the turn already. Nobody else knows a new table, and a dry run commits nothing.
func (w *write) takeTurn(ctx context.Context) error {
	if w.endTurn != nil || w.operation == operationCreate || w.options.DryRun {
		return nil
	}
	db, err := w.table.lake.readable()
	if err == nil {
		w.endTurn, err = db.Turn(ctx, w.table.id)
	}
	return err
}

func (w *write) leaveTurn() {
	if w.endTurn != nil {
		w.endTurn()
		w.endTurn = nil
	}
}

// turnState is the table as a write finds it at the start of its turn.
type turnState struct {
	state
	runs     []meta.StackedRun
	revision *revise.Revision
	records  []meta.Record // only for a write that evaluates them
}

func (w *write) startTurn(ctx context.Context) (s turnState, err error) {
	if err := w.takeTurn(ctx); err != nil {
		return s, err
	}
	err = w.table.lake.view(ctx, func(tx *meta.Tx) (err error) {
		if s.state, err = w.inspect(tx); err != nil || s.receipt != nil {
			return err
		}
		if w.isKeyed() {
			s.runs, err = tx.Runs(s.entry.ID, s.head)
		}
		if err == nil && (w.evaluate != nil || w.where != nil) {
			s.records, err = countedRecords(tx, s.entry, s.head)
		}
		if err == nil {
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

// commitInTurn takes the turn, and commits the effect that the write has on the state there.
func (w *write) commitInTurn(ctx context.Context, effectOn func(turnState) (effect, error)) (Result, error) {
	s, err := w.startTurn(ctx)
	switch {
	case err != nil:
	case s.receipt != nil:
		return w.result(*s.receipt, true), nil
	case w.where != nil:
		err = w.deleteSelected(ctx, s)
	}
	if err != nil {
		return Result{}, err
	}
	e, err := effectOn(s)
	if err != nil {
		return Result{}, err
	}
	return w.commit(ctx, func(_ *meta.Tx, now state) (effect, error) {
		if now.entry.Head != s.entry.Head && !w.options.DryRun {
			return e, fmt.Errorf("%s got a commit out of turn, so nothing was written; try again, and leave the lock files in %s alone", w.table.name, metaFolder)
		}
		return e, nil
	})
}
