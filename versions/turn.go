package versions

import (
	"context"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write/revise"
	"lakefs-mount/meta"
)

// takeTurn keeps the table's other writers from committing, until leaveTurn. The write
// may have the turn already. Nobody else knows a new table, and a dry run commits nothing.
func (w *write) takeTurn(ctx context.Context) (err error) {
	if w.endTurn != nil || w.operation == operationCreate || w.options.DryRun {
		return nil
	}
	w.endTurn, err = w.table.lake.turn(ctx, w.table.id)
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
	records  []meta.Record // only for a write that needs them all
}

// noEffect leaves the table as it is.
func (s *turnState) noEffect() effect { return effect{lastSeq: s.entry.LastSeq, runs: s.runs} }

func (w *write) startTurn(ctx context.Context) (s turnState, err error) {
	if err := w.takeTurn(ctx); err != nil {
		return s, err
	}
	err = w.table.lake.view(ctx, func(tx *meta.Tx) (err error) {
		if s.state, err = w.inspect(tx); err != nil || s.receipt != nil {
			return err
		}
		if w.options.DryRun && s.entry.Head >= 0 { // it has no turn, so the version may not stay the newest
			err = w.table.lake.lease(ctx, tx, s.entry, manifest.SpanOf(s.entry.Head))
		}
		if err == nil && w.isKeyed() {
			s.runs, err = tx.Runs(s.entry.ID, s.head)
		}
		if err == nil && w.needsRecords {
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
				r, found, err = tx.RecordIn(s.entry, seq, s.entry.Head)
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
		return w.repeat(ctx, *s.receipt)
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
	return w.commit(ctx, e, s.entry.Head)
}
