package versions

import (
	"context"
	"errors"

	"lakefs-mount/internal/input/source"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/schema"
)

// runKeyed stages the input with no lock, then takes the table's turn to look up its keys and commit.
func (w *write) runKeyed(ctx context.Context, inputs *source.Set, target source.Target, options stage.Options) (result Result, err error) {
	defer func() {
		if fault, isOfRow := errors.AsType[*keyed.RowError](err); isOfRow {
			if doubt, is := errors.AsType[*keyed.DoubtfulOrderError](fault.Err); is && w.operation == operationCreate {
				declaration := "--schema '%s %s'"
				if w.hasQuery() {
					declaration = "(%s %s) after the table's name"
				}
				fault.Err = errors.New(doubt.Explain(declaration))
			}
			err = inputs.Blame(fault.Ordinal, fault.Column, fault.Err)
		}
	}()
	intake, err := keyed.NewIntake(ctx, w.keyedOptions(options))
	if err != nil {
		return Result{}, err
	}
	defer intake.Close()
	intake.Adjust(&target)
	if err := w.stage(ctx, inputs, target, intake); err != nil {
		return Result{}, err
	}
	return w.commitInTurn(ctx, func(s turnState) (effect, error) {
		if w.operation == operationPurge {
			return w.purgeIn(ctx, s, intake, nil)
		}
		return w.applyKeyed(ctx, intake, s, target.Layout.Schema)
	})
}

func (w *write) keyedOptions(staging stage.Options) keyed.Options {
	return keyed.Options{
		Mode: w.mode, Key: columnsOf(w.definition, w.definition.Key), Precombine: columnsOf(w.definition, w.definition.Precombine),
		OpColumn: w.opColumn, OpValues: w.opValues, Stage: staging, Sort: w.table.lake.sortSizes,
		Unordered: w.hasQuery(),
	}
}

// applyKeyed writes all that the commit needs, and makes it durable.
func (w *write) applyKeyed(ctx context.Context, intake *keyed.Intake, s turnState, unstaged schema.Schema) (e effect, err error) {
	next, _, err := w.nextDefinition(s.state)
	if err != nil {
		return e, err
	}
	table := s.keyedTable(next)
	if table.Shape, err = w.draftShape(next); err != nil {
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
	return w.revise(ctx, s, e, outcome.Runs)
}
