package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/meta"
)

// importer makes the versions of an import, in a lake that nobody else writes to.
type importer struct {
	Import
	from    tableState
	to      *lake.Table
	options write.Options
}

func (r *importer) run(ctx context.Context) (err error) {
	first, head := r.from.Head(), r.from.Head()
	if r.History {
		if first, err = r.from.OldestComplete(ctx); err != nil {
			return err
		} else if first > 0 {
			r.options.Noticef("the source has lost some of what came before v%d, so the history starts there", first)
		}
	}
	for version := first; version <= head; version++ {
		var result write.Result
		if version == first {
			result, err = r.create(ctx, version)
		} else {
			result, err = r.follow(ctx, version)
		}
		if err == nil {
			err = r.checkCount(ctx, version, result.Rows)
		}
		if err != nil {
			return fmt.Errorf("v%d of the source cannot be imported: %w", version, err)
		}
		if r.History && r.options.Progress != nil {
			r.options.Progress(version-first+1, head-first+1)
		}
	}
	if first == head {
		return nil
	}
	newest, err := read.NewTree(r.to.Lake, nil).Reader(r.to).Snapshot(ctx, lake.Latest)
	if err != nil {
		return err
	}
	return verifyRows(ctx, r.from.History, newest.Rows.Relation(), r.from.NewSorter())
}

func (r *importer) checkCount(ctx context.Context, version, rows int64) error {
	want, err := r.from.RowCount(ctx, version)
	if err == nil && rows != want {
		err = fmt.Errorf("it has %d rows, but its changes lead to %d; leave out --history", want, rows)
	}
	return err
}

func (r *importer) create(ctx context.Context, version int64) (write.Result, error) {
	newest, err := r.from.Folder(ctx, view.VersionFolder, -1, r.from.Head())
	if err != nil {
		return write.Result{}, err
	}
	first, err := r.from.Folder(ctx, view.VersionFolder, -1, version)
	if err != nil {
		return write.Result{}, err
	}
	rows, err := rowsOfFolder(ctx, first, first.Files)
	if err != nil {
		return write.Result{}, err
	}
	record, err := r.record(ctx, version)
	if err != nil {
		return write.Result{}, err
	}
	create, err := r.roles(first.Columns, newest.Columns)
	if err != nil {
		return write.Result{}, err
	}
	progress := r.options.Progress
	if r.History {
		progress = nil
	} else {
		version = 0
	}
	create.Schema = declaredSchema(first.Columns.Schema)
	create.Inputs = []input.Input{{Path: r.from.table.Attachment.Path, Query: &input.Query{Run: func(ctx context.Context, table *batch.Layout, visit func(*batch.Batch) error) error {
		return copyRows(ctx, rows.Relation(), table, progress, visit)
	}}}}
	if err := create.Check(); err != nil {
		return write.Result{}, err
	}
	txn := write.NewCreateTxn(r.to, version, nil, write.Options{})
	txn.Record = record
	return create.RunIn(ctx, txn)
}

// record returns what the commit of an imported version says of itself.
func (r *importer) record(ctx context.Context, version int64) (meta.Commit, error) {
	sources := []string{r.From.Path}
	if !r.History {
		return meta.Commit{Operation: lake.OpImport, User: r.options.User, Sources: sources}, nil
	}
	c, err := r.from.History.Commit(ctx, version)
	return meta.Commit{
		Operation: cmp.Or(c.Operation, lake.OpImport), Time: c.Time, Instant: c.Instant, User: c.User, Message: c.Message, Predicate: c.Predicate, Sources: sources,
	}, err
}

// follow makes a version even if the source's commit has changed nothing, so that the numbers agree.
func (r *importer) follow(ctx context.Context, version int64) (_ write.Result, err error) {
	txn := write.NewTxn(r.to, lake.OpAlter, write.Options{})
	if txn.Record, err = r.record(ctx, version); err != nil {
		return write.Result{}, err
	}
	return txn.Run(ctx, func(ctx context.Context) (write.Result, error) {
		d := txn.Start.Definition
		step, err := newReplayedCommit(ctx, r.from.History, version, d.Schema, d.LastFieldID)
		if err != nil {
			return write.Result{}, err
		}
		if write.CheckRoles(d, step.Edit.Schema()) != nil {
			return write.Result{}, errors.New("it drops a key, precombine or partition column, or replaces its type, and a table keeps those; " +
				"choose others with --key, --precombine or --partition-by, or leave out --history")
		}
		next, err := write.NextDefinition(txn.Start, step.Edit)
		if err != nil {
			return write.Result{}, err
		}
		return txn.Commit(ctx, write.Needs(step.deletes()), func(h write.Head) (e write.Effect, err error) {
			if step.touchesRows() {
				altered := h
				altered.Definition = next
				apply := func(ctx context.Context, edits *edit.Edits) error { return step.apply(ctx, edits, txn.NewSorter()) }
				e, err = write.Edit{Evaluate: apply}.Effect(ctx, txn, altered)
			}
			if !e.Touches && err == nil {
				e = h.NoEffect()
				e.Touches, e.Definition = true, next
				err = write.AdaptStored(ctx, txn, h, &e, step.Edit.Narrows)
			}
			e.Altered = step.Edit.Steps
			return e, err
		})
	})
}
