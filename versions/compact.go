package versions

import (
	"context"
	"errors"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write/compact"
	"lakefs-mount/meta"
)

// CompactOptions are the options of Table.Compact.
type CompactOptions struct {
	WriteOptions
	// SortBy names columns by which all the rows of each partition are sorted, with nulls first.
	SortBy []string
}

// Compact merges small files, and writes again those that have deleted rows or an older schema, as one version
// in which no row changes. Writers go on meanwhile. If there is nothing to do, there is no new version.
func (t *Table) Compact(ctx context.Context, options CompactOptions) (Result, error) {
	w := write{table: t, operation: operationCompact, options: options.WriteOptions, needsRecords: true}
	return w.run(ctx, func(ctx context.Context) (Result, error) {
		end, err := w.takeCompactionTurn(ctx)
		if err != nil {
			return Result{}, err
		}
		defer end()
		result, err := w.compact(ctx, options.SortBy, true)
		if errors.Is(err, compact.ErrOvertaken) { // it keeps the turn, so that it cannot starve
			w.draft.Discard(ctx)
			return w.compact(ctx, options.SortBy, false)
		}
		return result, err
	})
}

// takeCompactionTurn keeps the table's other compactions and purges waiting. A dry run needs none.
func (w *write) takeCompactionTurn(ctx context.Context) (end func(), err error) {
	if w.options.DryRun {
		return func() {}, nil
	}
	return w.table.lake.turn(ctx, w.table.id+compactionTurn)
}

func (w *write) compact(ctx context.Context, sortBy []string, letsOthersWrite bool) (Result, error) {
	start, err := w.startTurn(ctx)
	if err != nil {
		return Result{}, err
	} else if start.receipt != nil {
		return w.repeat(ctx, *start.receipt)
	}
	lake, d := w.table.lake, start.definition
	err = errors.Join(
		w.table.renew(ctx, []manifest.Span{manifest.SpanOf(start.entry.Head)}),
		lake.holder(ctx).Take(ctx, lake.board, nil, w.table.id+compactingLease, manifest.Span{Last: start.entry.LastSeq}),
	)
	if err != nil {
		return Result{}, err
	}
	if w.definition = d; letsOthersWrite {
		w.leaveTurn()
	}
	job, err := w.startCompaction(sortBy)
	if err != nil {
		return Result{}, err
	}
	defer job.Close()
	if err := w.rewriteFiles(ctx, job, start.records); err != nil {
		return Result{}, err
	}
	return w.commitInTurn(ctx, func(s turnState) (effect, error) {
		e := s.noEffect()
		if !sameColumns(s.definition.Schema, d.Schema) || len(s.definition.Conversions) != len(d.Conversions) {
			return e, compact.ErrOvertaken
		}
		outcome, err := job.Settle(ctx, filesOf(s.records), s.revision.Version, s.entry.LastSeq)
		if e.touches = len(outcome.Replaced) > 0; err != nil || !e.touches {
			return e, err
		}
		if e.compact(s.records, outcome); !w.options.DryRun {
			err = w.tidyAndKeep(ctx, s, s.definition, &e, outcome.Runs)
		}
		return e, err
	})
}

func (w *write) startCompaction(sortBy []string) (*compact.Job, error) {
	ids, err := scalarColumns(w.definition.Schema, sortBy, "sort by", true)
	if err != nil {
		return nil, err
	}
	shape, err := w.draftShape(w.definition)
	if err != nil {
		return nil, err
	}
	job := compact.New(shape, w.keyedOptions(w.stageOptions(shape.Layout)))
	job.SortBy = columnsOf(w.definition, ids)
	return job, nil
}

func (w *write) rewriteFiles(ctx context.Context, job *compact.Job, records []meta.Record) error {
	plan, err := job.Choose(ctx, filesOf(records))
	if w.options.Progress != nil {
		var done int64
		job.Progress = func(rows int64) {
			done += rows
			w.options.Progress(done, plan.Rows)
		}
	}
	for i := 0; i < len(plan.Merges) && err == nil; i++ {
		err = job.Merge(ctx, plan.Merges[i])
	}
	for i := 0; i < len(plan.Rewrites) && err == nil; i++ {
		err = job.Rewrite(ctx, plan.Rewrites[i])
	}
	if err != nil {
		return err
	}
	return w.draft.Wait() // before the turn, so that nobody waits for that
}
