package maintain

import (
	"context"
	"errors"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/compact"
)

// Compact merges small files, and rewrites the files that have deleted rows or an older schema, as one version in which no row changes.
//
// Writers go on meanwhile. The rows that they delete in the old files are deleted in the new files at the commit.
type Compact struct {
	SortBy []string // columns by which the rows of each partition are sorted, with nulls first
}

// Run commits the operation, unless there is nothing to do.
func (op Compact) Run(ctx context.Context, table *lake.Table, options write.Options) (write.Result, error) {
	txn := write.NewTxn(table, lake.OpCompact, options)
	return txn.Run(ctx, func(ctx context.Context) (write.Result, error) {
		unlock, err := txn.LockCompaction(ctx)
		if err != nil {
			return write.Result{}, err
		}
		defer unlock()
		result, err := op.attempt(ctx, txn, true)
		if errors.Is(err, compact.ErrConflict) { // the second attempt keeps the write lock, so that it cannot starve
			txn.Pending.Discard(ctx)
			return op.attempt(ctx, txn, false)
		}
		return result, err
	})
}

// attempt compacts the newest version once. It leases the input files, so that vacuum keeps them and auto-compaction leaves
// them alone.
func (op Compact) attempt(ctx context.Context, txn *write.Txn, letsOthersWrite bool) (write.Result, error) {
	start, err := txn.ReadHead(ctx, write.AllFiles)
	if err != nil {
		return write.Result{}, err
	} else if start.Repeats != nil {
		return txn.Repeat(ctx, *start.Repeats)
	}
	l, d := txn.Table.Lake, start.Definition
	err = errors.Join(
		txn.Table.Renew(ctx, []manifest.Span{manifest.SpanOf(start.Entry.Head)}),
		l.Holder(ctx).Take(ctx, l.Leases, nil, txn.Table.ID+lake.CompactingLease, manifest.Span{Last: start.Entry.LastSeq}),
	)
	if err != nil {
		return write.Result{}, err
	}
	if letsOthersWrite {
		txn.Unlock()
	}
	sortBy, err := lake.ScalarColumns(d.Schema, op.SortBy, "sort by", true)
	if err != nil {
		return write.Result{}, err
	}
	projection, err := txn.Projection(d)
	if err != nil {
		return write.Result{}, err
	}
	job := compact.New(projection, txn.FileOptions(d, projection.Layout))
	defer job.Close()
	job.SortBy = d.ColumnsOf(sortBy)
	if err = job.Run(ctx, manifest.Files(start.Files), txn.Options.Progress); err == nil {
		err = txn.Pending.Wait() // before the lock, so that no writer waits for the files
	}
	if err != nil {
		return write.Result{}, err
	}
	return txn.Commit(ctx, write.AllFiles, func(h write.Head) (write.Effect, error) {
		e := h.NoEffect()
		if !write.SameColumns(h.Definition.Schema, d.Schema) || len(h.Definition.Conversions) != len(d.Conversions) {
			return e, compact.ErrConflict
		}
		outcome, err := job.Finish(ctx, manifest.Files(h.Files), h.Revision.Version, h.Entry.LastSeq)
		if e.Touches = len(outcome.Replaced) > 0; err != nil || !e.Touches {
			return e, err
		}
		if e.AddCompaction(h.Files, outcome); !txn.Options.DryRun {
			err = txn.PersistOnTop(ctx, h, &e, outcome.Runs, true)
		}
		return e, err
	})
}
