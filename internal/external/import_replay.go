package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/external/attached"
	"lakefs-mount/internal/external/tablelog"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// importer writes the versions of an import into the staging lake.
//
// After each replayed commit, the native schema has the source's fields in the source's order, and a field keeps its id for as long as the
// source keeps its values. Deleted and updated rows are found by their values, so each commit that has some reads the whole table.
type importer struct {
	Import
	from    tableState
	to      *lake.Table
	options write.Options
}

func (im *importer) run(ctx context.Context) (err error) {
	first, head := im.from.Head(), im.from.Head()
	if im.History {
		if first, err = im.from.OldestComplete(ctx); err != nil {
			return err
		} else if first > 0 {
			im.options.Noticef("the source has lost some of what came before v%d, so the history starts there", first)
		}
	}
	commit := im.create
	for version := first; version <= head; version++ {
		result, err := commit(ctx, version)
		if err == nil {
			err = im.checkCount(ctx, version, result.Rows)
		}
		if err != nil {
			return fmt.Errorf("v%d of the source cannot be imported: %w", version, err)
		}
		commit = im.replay
		if im.History && im.options.Progress != nil {
			im.options.Progress(version-first+1, head-first+1)
		}
	}
	if first == head {
		return nil
	}
	newest, err := read.NewTree(im.to.Lake, nil).Reader(im.to).Snapshot(ctx, lake.Latest)
	if err != nil {
		return err
	}
	return verifyRows(ctx, im.from.History, newest.Rows.Relation, im.from.NewSorter())
}

func (im *importer) checkCount(ctx context.Context, version, rows int64) error {
	want, err := im.from.RowCount(ctx, version)
	if err == nil && rows != want {
		err = fmt.Errorf("it has %d rows, but its changes lead to %d; leave out --history", want, rows)
	}
	return err
}

// create commits the first imported version, with all its rows.
func (im *importer) create(ctx context.Context, version int64) (write.Result, error) {
	newest, err := im.from.Version(ctx, im.from.Head())
	if err != nil {
		return write.Result{}, err
	}
	first, err := im.from.Version(ctx, version)
	if err != nil {
		return write.Result{}, err
	}
	rows, err := first.Rows(ctx, first.Files)
	if err != nil {
		return write.Result{}, err
	}
	record, err := im.commitRecord(ctx, version)
	if err != nil {
		return write.Result{}, err
	}
	create, err := im.newCreate(first.Columns, newest.Columns)
	if err != nil {
		return write.Result{}, err
	}
	progress := im.options.Progress
	if im.History {
		progress = nil
	} else {
		version = 0
	}
	create.Schema.Fields = declared(first.Columns.Schema.Fields)
	create.Inputs = []input.Input{{Path: im.from.table.Attachment.Path, Query: &input.Query{Run: func(ctx context.Context, table *batch.Layout, visit func(*batch.Batch) error) error {
		return copyRows(ctx, rows.Relation, table, progress, visit)
	}}}}
	if err := create.Check(); err != nil {
		return write.Result{}, err
	}
	txn := write.NewCreateTxn(im.to, version, nil, write.Options{})
	txn.Record = record
	return create.RunIn(ctx, txn)
}

// commitRecord returns the operation, time, user and message to record for an imported version.
func (im *importer) commitRecord(ctx context.Context, version int64) (meta.Commit, error) {
	sources := []string{im.From.Path}
	if !im.History {
		return meta.Commit{Operation: lake.OpImport, User: im.options.User, Sources: sources}, nil
	}
	c, err := im.from.Commit(ctx, version)
	return meta.Commit{
		Operation: cmp.Or(c.Operation, lake.OpImport), Time: c.Time.UnixMicro(), Instant: c.Instant, User: c.User, Message: c.Message, Predicate: c.Predicate, Sources: sources,
	}, err
}

// replay commits a later version. It does so even if the source's commit changed nothing, so that the numbers agree.
func (im *importer) replay(ctx context.Context, version int64) (_ write.Result, err error) {
	txn := write.NewTxn(im.to, lake.OpAlter, write.Options{})
	if txn.Record, err = im.commitRecord(ctx, version); err != nil {
		return write.Result{}, err
	}
	return txn.Run(ctx, func(ctx context.Context) (write.Result, error) {
		d := txn.Start.Definition
		commit, err := newReplayedCommit(ctx, im.from.History, version, d.Schema, d.LastFieldID)
		if err != nil {
			return write.Result{}, err
		}
		if write.CheckRoles(d, commit.Edit.Schema()) != nil {
			return write.Result{}, errors.New("it drops a key, precombine or partition column, or replaces its type, and a table keeps those; " +
				"choose others with --key, --precombine or --partition-by, or leave out --history")
		}
		next, err := write.NextDefinition(txn.Start, commit.Edit)
		if err != nil {
			return write.Result{}, err
		}
		return txn.Commit(ctx, write.Needs(commit.deletes()), func(h write.Head) (e write.Effect, err error) {
			if commit.touchesRows() {
				altered := h
				altered.Definition = next
				apply := func(ctx context.Context, edits *edit.Edits) error { return commit.apply(ctx, edits, txn.NewSorter()) }
				e, err = write.Edit{Evaluate: apply}.Effect(ctx, txn, altered)
			}
			if !e.Touches && err == nil {
				e = h.NoEffect()
				e.Touches, e.Definition = true, next
				err = write.AdaptStored(ctx, txn, h, &e, commit.Edit.Narrows)
			}
			e.Altered = commit.Edit.Steps
			return e, err
		})
	})
}

// declared returns a source's fields as a user would declare them, without field ids or masks.
func declared(fields []schema.Field) []schema.Field {
	return tablelog.MapScalars(fields, func(t schema.Type) schema.Type { return t })
}

// copyRows visits some rows, converted to a table's layout. progress may be nil.
func copyRows(ctx context.Context, rows view.Relation, table *batch.Layout, progress func(done, total int64), visit func(*batch.Batch) error) error {
	plan, err := convert.NewPlan(rows.Projection.Layout, table, convert.Options{})
	if err != nil {
		return err
	}
	done, total := int64(0), rows.Count()
	return rows.ScanAll(ctx).Each(func(in *batch.Batch) error {
		out, err := plan.Apply(in, done)
		if err != nil {
			return err
		}
		if done += int64(in.Rows); progress != nil {
			progress(done, total)
		}
		return visit(out)
	})
}

func rowsAt(ctx context.Context, from *attached.History, version int64) (view.Relation, error) {
	f, err := from.Version(ctx, version)
	if err != nil {
		return view.Relation{}, err
	}
	rows, err := f.Rows(ctx, f.Files)
	return rows.Relation, err
}

// verifyRows fails unless the native rows equal the rows of the source's newest version. A log
// may claim changes that its files do not have.
func verifyRows(ctx context.Context, from *attached.History, native view.Relation, sorter *spill.Sorter) error {
	f, err := from.Version(ctx, from.Head())
	if err != nil || native.Count() == 0 {
		return err
	}
	columns, equal := f.Columns, int64(0)
	columns.Schema.Fields = withNullability(columns.Schema.Fields, native.Projection.Layout.Schema.Fields)
	projection, err := from.Projection(columns, view.VersionFolder)
	if err != nil {
		return err
	}
	var source []manifest.Selection
	for _, file := range f.Files {
		source = append(source, manifest.Whole(file.Selections()[0].File, manifest.Delete))
	}
	matcher := view.Matcher{Scans: []*view.Scan{native.ScanAll(ctx), projection.RelationOfSelections(source).ScanAll(ctx)}, Cancel: func(_, _ view.RowID) { equal++ }}
	if err = matcher.Run(sorter); err == nil && equal != native.Count() {
		err = errors.New("the source's commits do not lead to the rows of its newest version; leave out --history")
	}
	return err
}
