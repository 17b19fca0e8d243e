package write

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
)

// loadOperation is an operation whose rows come from inputs.
type loadOperation interface {
	rules() keyed.Rules
	// destination describes the table to the reader of the inputs. It may first change the staged definition to hold them.
	destination(context.Context, *loader) (input.Destination, error)
}

// replacer is a loadOperation that also removes stored rows, whatever their keys.
type replacer interface {
	// scope says which rows those are.
	scope() manifest.Scope
	// readsStaged reports whether checkStaged reads the staged files back.
	readsStaged() bool
	// checkStaged may refuse the rows once they are staged.
	checkStaged(context.Context, *loader) error
	// remove notes in the head's revision the rows that leave.
	remove(context.Context, *loader, Head) error
}

// loader stages the rows of a write's inputs, and commits them.
type loader struct {
	staging
	op     loadOperation
	inputs *input.Reader
	query  *input.Query // nil unless the rows are a statement's
}

func newLoader(txn *Txn, op loadOperation, inputs []input.Input) *loader {
	l := &loader{op: op, staging: staging{txn: txn, rules: op.rules()}}
	for _, in := range inputs {
		l.query = cmp.Or(l.query, in.Query)
	}
	l.rules.Unordered = l.query != nil
	return l
}

// runLoad runs an operation in a transaction. check, if set, may refuse the table before any input is read.
func runLoad(ctx context.Context, txn *Txn, op loadOperation, inputs []input.Input, check func() error) (Result, error) {
	for _, in := range inputs {
		if in.Query == nil {
			txn.Record.Sources = append(txn.Record.Sources, in.Path)
		} else if in.Query.ReadsTable { // no other write may come between the query and the commit
			txn.byName, txn.locksFirst = true, true
		}
	}
	return txn.Run(ctx, func(ctx context.Context) (result Result, err error) {
		l := newLoader(txn, op, inputs)
		if check != nil {
			err = check()
		}
		if err = cmp.Or(err, l.begin(txn.Start)); err != nil {
			return result, err
		}
		if l.inputs, err = Gather(ctx, txn, inputs); err != nil {
			return result, err
		}
		defer l.inputs.Close()
		return l.load(ctx)
	})
}

// Gather finds the files behind a write's inputs.
func Gather(ctx context.Context, txn *Txn, inputs []input.Input) (*input.Reader, error) {
	return input.Open(ctx, inputs, input.Options{ScratchDir: txn.ScratchDir, Progress: txn.Options.Progress, Notice: txn.Options.Notice})
}

// begin starts staging in a state, unless the operation needs a key and the table has none.
func (l *loader) begin(start State) error {
	if l.restart(start); l.rules.Mode >= keyed.Upsert && !l.isKeyed() {
		return fmt.Errorf("%s has no key, so there is no way to tell which rows to %s; use append or overwrite, or create a table with --key",
			l.txn.Table.Name, l.txn.Record.Operation)
	}
	return nil
}

// setTextOptions tells the inputs how to read text. The write's options take precedence over the table's.
func (l *loader) setTextOptions() error {
	text, err := textio.NewOptions(lake.TextOptionsByName(l.txn.Options.Text), l.start.Definition.Options)
	if err == nil {
		l.inputs.SetTextOptions(text)
	}
	return err
}

// load commits the rows of the inputs. If the table's schema changes meanwhile, it stages them again,
// and so has the outcome of a write that began after that change. Committing the files as they are could
// put values under the id of a dropped field, or keep text at the precision of a narrower type.
func (l *loader) load(ctx context.Context) (Result, error) {
	for attempt := 0; ; attempt++ {
		if err := l.setTextOptions(); err != nil {
			return Result{}, err
		}
		result, err := l.stageAndCommit(ctx)
		if err != nil && l.inputs.SampleWasWrong(ctx) {
			l.txn.Pending.Discard(ctx)
			result, err = l.stageAndCommit(ctx)
		}
		for l.learnsType(err) || l.needsInference(err) {
			l.txn.Pending.Discard(ctx)
			result, err = l.stageAndCommit(ctx)
		}
		redefined, isRedefined := errors.AsType[*redefinedError](err)
		if !isRedefined {
			if err == nil && l.txn.newEntry != nil && !result.Repeated {
				l.noticeUntyped()
			}
			return result, err
		}
		if attempt == 0 { // a write that is overtaken twice keeps the lock, so that it cannot starve
			l.txn.Unlock()
		}
		l.txn.Pending.Discard(ctx)
		l.restart(redefined.now)
	}
}

// stageAndCommit makes one attempt. It reads and encodes the inputs before it takes the lock.
func (l *loader) stageAndCommit(ctx context.Context) (result Result, err error) {
	dest, err := l.op.destination(ctx, l)
	if err != nil {
		return result, err
	}
	if op, replaces := l.op.(replacer); l.isKeyed() || replaces && op.readsStaged() { // the staged files are read back
		if err := l.txn.KeepDryRunFiles(ctx); err != nil {
			return result, err
		}
	}
	if l.isKeyed() {
		return l.stageKeyed(ctx, dest, func(writer *keyed.Writer) (Result, error) {
			return l.commit(ctx, func(h Head) (Effect, error) { return l.applyKeyed(ctx, h, writer, dest.Layout.Schema) })
		})
	}
	if err := l.stage(ctx, dest, stage.NewWriter(ctx, l.options(dest.Layout).Stage)); err != nil {
		return result, err
	}
	staged := edit.Files{Added: l.files}
	if err := l.txn.Pending.Keep(ctx, staged.Objects()); err != nil { // before the lock, so that no other writer waits for the sync
		return result, err
	}
	scope := manifest.NoRows
	if op, replaces := l.op.(replacer); replaces {
		scope = op.scope()
	}
	return l.commit(ctx, func(h Head) (Effect, error) {
		h.Revision.AddUnkeyed(l.files, scope)
		return l.finish(ctx, h, effectOf(h.Revision), nil)
	})
}

// stageKeyed stages the rows with their keys, and calls commit.
func (l *loader) stageKeyed(ctx context.Context, dest input.Destination, commit func(*keyed.Writer) (Result, error)) (result Result, err error) {
	writer, err := keyed.NewWriter(ctx, l.options(dest.Layout))
	if err != nil {
		return result, err
	}
	defer writer.Close()
	writer.Adjust(&dest)
	if err = l.stage(ctx, dest, writer); err == nil {
		result, err = commit(writer)
	}
	return result, l.locate(err)
}

// locate gives an error of one row its place in the inputs.
func (l *loader) locate(err error) error {
	if fault, isOfRow := errors.AsType[*keyed.RowError](err); isOfRow {
		return l.inputs.ErrorAt(fault.Ordinal, fault.Column, l.explainOrder(fault.Err))
	}
	return err
}

func (l *loader) stage(ctx context.Context, dest input.Destination, to stager) (err error) {
	if err := l.inputs.Feed(ctx, dest, to); err != nil {
		return to.Abandon(err)
	}
	l.files, l.definition.Schema, err = to.Finish()
	if op, replaces := l.op.(replacer); err == nil && replaces {
		err = op.checkStaged(ctx, l)
	}
	if err == nil && l.txn.Options.DryRun {
		l.txn.preview, err = previewOf(ctx, l.inputs, dest)
	}
	return err
}

func (l *loader) commit(ctx context.Context, effectOn func(Head) (Effect, error)) (Result, error) {
	op, replaces := l.op.(replacer)
	mayBeOutdated := l.query != nil && l.query.IsOutdated != nil && l.txn.unlock == nil && !l.txn.Options.DryRun
	return l.txn.Commit(ctx, Needs(replaces), func(h Head) (Effect, error) {
		if mayBeOutdated {
			if isOutdated, err := l.query.IsOutdated(ctx); isOutdated || err != nil {
				return Effect{}, cmp.Or[error](err, &redefinedError{h.State})
			}
		}
		if replaces {
			if err := op.remove(ctx, l, h); err != nil {
				return Effect{}, err
			}
		}
		return effectOn(h)
	})
}

func previewOf(ctx context.Context, inputs *input.Reader, dest input.Destination) (*Preview, error) {
	const shownRows = 10
	layout, first, err := inputs.Preview(ctx, dest, shownRows)
	if err != nil {
		return nil, err
	}
	p, rows := &Preview{Schema: dest.Layout.Schema, Rows: []json.RawMessage{}}, textio.NewJSONRows(layout, first)
	for range first.Rows {
		p.Rows = append(p.Rows, rows.Next(nil))
	}
	return p, nil
}
