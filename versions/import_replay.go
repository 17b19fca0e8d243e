package versions

import (
	"context"
	"errors"
	"fmt"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/external/replay"
	"lakefs-mount/internal/input/source"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
)

// replayer makes the versions of an import, in a lake that nobody else writes to.
type replayer struct {
	from    attachedBranch
	to      *Table
	options ImportOptions
	path    string // of the source, as the user gave it
}

func (r *replayer) run(ctx context.Context) (err error) {
	first, head := r.from.Head(), r.from.Head()
	if r.options.History {
		if first, err = r.from.Oldest(ctx); err != nil {
			return err
		} else if first > 0 {
			r.options.notice("the source has lost some of what came before v%d, so the history starts there", first)
		}
	}
	for version := first; version <= head; version++ {
		var result Result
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
		if r.options.History && r.options.Progress != nil {
			r.options.Progress(version-first+1, head-first+1)
		}
	}
	if first == head {
		return nil
	}
	newest, err := r.to.Snapshot(ctx, latestFolder)
	if err != nil {
		return err
	}
	return replay.Verify(ctx, r.from.History, newest.Rows.Relation(), r.from.NewSorter())
}

func (r *replayer) checkCount(ctx context.Context, version, rows int64) error {
	want, err := r.from.Count(ctx, version)
	if err == nil && rows != want {
		err = fmt.Errorf("it has %d rows, but its changes lead to %d; leave out --history", want, rows)
	}
	return err
}

// newWrite returns one whose commit tells of a version of the source.
func (r *replayer) newWrite(ctx context.Context, operation string, version int64) (*write, error) {
	w := &write{table: r.to, operation: operation, mode: keyed.Append}
	w.recorded = meta.Commit{Operation: operationImport, User: r.options.User, Sources: []string{r.path}}
	if !r.options.History {
		return w, nil
	}
	c, err := r.from.Commit(ctx, version)
	w.recorded = meta.Commit{
		Operation: c.Operation, Time: c.Time, Instant: c.Instant, User: c.User, Message: c.Message, Predicate: c.Predicate, Sources: w.recorded.Sources,
	}
	return w, err
}

func (r *replayer) create(ctx context.Context, version int64) (Result, error) {
	newest, err := r.from.Folder(ctx, view.NoStamps, -1, r.from.Head())
	if err != nil {
		return Result{}, err
	}
	first, err := r.from.Folder(ctx, view.NoStamps, -1, version)
	if err != nil {
		return Result{}, err
	}
	rows, err := rowsOfFolder(ctx, first, first.Parts)
	if err != nil {
		return Result{}, err
	}
	w, err := r.newWrite(ctx, operationCreate, version)
	if err == nil {
		w.create, err = r.options.roles(first.Columns, newest.Columns)
	}
	if err != nil {
		return Result{}, err
	}
	progress := r.options.Progress
	if r.options.History {
		w.first, progress = version, nil
	}
	w.create.Schema = replay.Declared(first.Columns.Schema)
	w.inputs = []Input{{Path: r.from.table.source.Path, Query: &source.Query{Run: func(ctx context.Context, table *batch.Layout, visit func(*batch.Batch) error) error {
		return replay.Copy(ctx, rows.Relation(), table, progress, visit)
	}}}}
	return w.run(ctx, w.load)
}

// follow makes a version even if the source's commit has changed nothing, so that the numbers agree.
func (r *replayer) follow(ctx context.Context, version int64) (Result, error) {
	w, err := r.newWrite(ctx, operationAlter, version)
	if err != nil {
		return Result{}, err
	}
	return w.run(ctx, func(ctx context.Context) (Result, error) {
		d := w.start.definition
		step, err := replay.NewStep(ctx, r.from.History, version, d.Schema, d.LastFieldID)
		if err != nil {
			return Result{}, err
		}
		if checkRoles(d, step.Edit.Schema()) != nil {
			return Result{}, errors.New("it drops a key, precombine or partition column, or replaces its type, and a table keeps those; " +
				"choose others with --key, --precombine or --partition-by, or leave out --history")
		}
		if w.definition, err = successor(w.start, step.Edit); err != nil {
			return Result{}, err
		}
		w.altered, w.needsRecords = step.Edit.Steps, step.Deletes()
		return w.commitInTurn(ctx, func(s turnState) (e effect, err error) {
			if step.TouchesRows() {
				edited := s
				edited.definition = w.definition
				w.evaluate = func(ctx context.Context, edits *edit.Edits) error { return step.Apply(ctx, edits, w.newSorter()) }
				e, err = w.editIn(ctx, edited)
			}
			if !e.touches && err == nil {
				e = s.noEffect()
				e.touches = true
				err = w.adaptStored(ctx, s, step.Edit.Narrows, &e)
			}
			return e, err
		})
	})
}
