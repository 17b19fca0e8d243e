package write

import (
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write/compact"
)

// Compaction is documented as maintain.Compact.
type Compaction struct {
	SortBy []string

	of Ingest // if that Compacts, it chooses the files
}

// RunIn commits the operation, unless there is nothing to do.
func (op Compaction) RunIn(ctx context.Context, txn *Txn) (Result, error) {
	return txn.Run(ctx, func(ctx context.Context) (Result, error) {
		if txn.joint != nil && len(txn.joint.locked) > 0 { // the compaction lock may not be taken after a write lock
			return op.attempt(ctx, txn, false)
		}
		unlock, err := txn.LockCompaction(ctx)
		if err != nil {
			return Result{}, err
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
func (op Compaction) attempt(ctx context.Context, txn *Txn, letsOthersWrite bool) (_ Result, err error) {
	if letsOthersWrite && txn.joint != nil && !txn.Options.DryRun { // a joint commit would keep the lock until it ends
		if txn.unlock, err = txn.Table.Lake.Lock(ctx, txn.Table.ID); err != nil {
			return Result{}, err
		}
	}
	start, err := txn.ReadHead(ctx, AllFiles)
	if err != nil {
		return Result{}, err
	} else if start.Repeats != nil {
		return txn.Repeat(ctx, *start.Repeats)
	}
	files, err := op.of.filesToCompact(ctx, start)
	if err != nil {
		return Result{}, err
	}
	l, d := txn.Table.Lake, start.Definition
	err = errors.Join(
		txn.Table.Renew(ctx, []manifest.Span{manifest.SpanOf(start.Entry.Head)}),
		l.Holder(ctx).Take(ctx, l.Leases, nil, txn.Table.ID+lake.CompactingLease, manifest.Span{Last: start.Entry.LastSeq}),
	)
	if err != nil {
		return Result{}, err
	}
	if letsOthersWrite {
		txn.Unlock()
	}
	sortBy, err := lake.ScalarColumns(d.Schema, op.SortBy, "sort by", true)
	if err != nil {
		return Result{}, err
	}
	projection, err := txn.Projection(d)
	if err != nil {
		return Result{}, err
	}
	job := compact.New(projection, txn.FileOptions(d, projection.Layout))
	defer job.Close()
	job.SortBy = d.ColumnsOf(sortBy)
	if err = job.Run(ctx, files, txn.Options.Progress); err == nil {
		err = txn.Pending.Wait() // before the lock, so that no writer waits for the files
	}
	if err != nil {
		return Result{}, err
	}
	return txn.Commit(ctx, AllFiles, func(h Head) (Effect, error) {
		e := h.NoEffect()
		if !SameColumns(h.Definition.Schema, d.Schema) || len(h.Definition.Conversions) != len(d.Conversions) {
			return e, compact.ErrConflict
		}
		outcome, err := job.Finish(ctx, manifest.Files(h.Files), h.Revision.Version, h.Entry.LastSeq)
		if e.Touches = len(outcome.Replaced) > 0 || op.of.AlwaysCommits; err != nil || len(outcome.Replaced) == 0 {
			return e, err
		}
		if e.addCompaction(h.Files, outcome); !txn.Options.DryRun {
			err = txn.PersistOnTop(ctx, h, &e, outcome.Runs, true)
		}
		return e, err
	})
}

// filesToCompact returns the files that an engine has rewritten, or else all. Check is not asked again at the commit, since a compaction
// suits any later version.
func (op Ingest) filesToCompact(ctx context.Context, h Head) ([]manifest.File, error) {
	files := manifest.Files(h.Files)
	if !op.Compacts {
		return files, nil
	}
	return slices.DeleteFunc(files, func(f manifest.File) bool {
		positions, isRemoved := op.Removed[f.Seq]
		return !isRemoved || positions != nil
	}), op.check(ctx, h.State)
}
