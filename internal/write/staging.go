package write

import (
	"context"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/evolve"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// staging is the rows that an operation adds, on their way to files. Its definition starts as the table's, and
// changes as the rows add columns, give untyped columns their types, or bring the first null of an integer column.
type staging struct {
	txn        *Txn
	rules      keyed.Rules
	start      State           // the state in which staging began
	definition meta.Definition // the definition under which the files are encoded
	evolved    *evolve.Editor  // the steps from start's schema to that definition's, if there are any
	files      []manifest.File

	// Staging starts as if the untyped fields stayed null, so that such a field costs nothing until the one write that has its first values.
	infersTypes bool // the inputs get an inference pass for the types of those fields
	// firstValues are the first values that staging has met in those fields. They give the type where there is no inference pass, as in a statement.
	firstValues []*convert.FirstValueError
}

// stager encodes rows into files.
type stager interface {
	input.Sink
	Finish() ([]manifest.File, schema.Schema, error)
	Abandon(cause error) error
}

// restart forgets all that was staged, and begins again in a state.
func (s *staging) restart(start State) {
	*s = staging{txn: s.txn, rules: s.rules, start: start, definition: start.Definition}
}

func (s *staging) isKeyed() bool { return len(s.definition.Key) > 0 }

// mergesSchema is false for a delete, whose rows only tell which stored rows are meant.
func (s *staging) mergesSchema() bool {
	return s.txn.Options.MergeSchema && s.rules.Mode < keyed.Delete
}

func (s *staging) options(layout *batch.Layout) keyed.Options {
	o := s.txn.FileOptions(s.definition, layout)
	o.Rules = s.rules
	return o
}

// redefinedError means that the table's schema, or how it reads text, has changed since staging began, or that a
// query's rows are outdated. It never reaches a caller.
type redefinedError struct{ now State }

func (*redefinedError) Error() string { return "the table's schema changed during the write" }

// nextDefinition returns the definition that the write leaves if it commits on a state. It also returns what the write has
// added or widened. That is nothing if another writer has done the same first, so concurrent writes that add columns all
// succeed.
func (s *staging) nextDefinition(on State) (d meta.Definition, altered []string, err error) {
	was := s.start.Definition
	switch d = on.Definition; {
	case s.txn.newEntry != nil:
		return s.definition, nil, nil
	case slices.ContainsFunc(lake.TextOptionNames, func(name string) bool { return d.Options[name] != was.Options[name] }):
		return d, nil, &redefinedError{on}
	case SameColumns(d.Schema, s.definition.Schema):
	case s.evolved != nil && SameColumns(d.Schema, was.Schema) && d.LastFieldID == was.LastFieldID:
		if d, err = NextDefinition(on, s.evolved); err != nil {
			return d, nil, err
		}
		altered = s.evolved.Steps
	default:
		return d, nil, &redefinedError{on}
	}
	d.Schema.Fields = slices.Clone(d.Schema.Fields)
	for i, staged := range s.definition.Schema.Fields {
		d.Schema.Fields[i].Masked = d.Schema.Fields[i].Masked || staged.Masked
	}
	return d, altered, nil
}

// nextProjection returns how the definition that the write leaves shows the table's files.
func (s *staging) nextProjection(on State) (*view.Projection, error) {
	next, _, err := s.nextDefinition(on)
	if err != nil {
		return nil, err
	}
	return s.txn.Projection(next)
}

// applyKeyed decides which row wins each staged key, and returns the effect. unstaged is the schema before any row was staged.
func (s *staging) applyKeyed(ctx context.Context, h Head, writer *keyed.Writer, unstaged schema.Schema) (e Effect, err error) {
	next, _, err := s.nextDefinition(h.State)
	if err != nil {
		return e, err
	}
	table := h.keyedTable(next)
	if table.Projection, err = s.txn.Projection(next); err != nil {
		return e, err
	}
	outcome, err := writer.Apply(ctx, table)
	if err != nil {
		return e, err
	}
	// Staging masks an integer column for any null, but a null in a row that lost is not in the table.
	var masked []int
	for i := range outcome.Schema.Fields {
		if outcome.Schema.Fields[i].Masked && !unstaged.Fields[i].Masked {
			masked = append(masked, i)
		}
	}
	nullFree, err := h.Revision.NullFree(ctx, table.Projection, masked)
	if err != nil {
		return e, err
	}
	for _, i := range nullFree {
		outcome.Schema.Fields[i].Masked = false
	}
	e, s.definition.Schema = effectOf(h.Revision), outcome.Schema
	e.Stale, e.Touches = outcome.Stale, e.Touches || len(outcome.Runs) > 0 // a tombstone alone is a change too
	return s.finish(ctx, h, e, outcome.Runs)
}

// finish writes the deletion vectors, files and index runs that the head's revision needs, and makes them durable.
func (s *staging) finish(ctx context.Context, h Head, e Effect, newRuns []manifest.IndexRun) (_ Effect, err error) {
	if e.AlteredBy = "the first values"; s.mergesSchema() {
		e.AlteredBy = "--merge-schema"
	}
	if e.Definition, e.Altered, err = s.nextDefinition(h.State); err != nil || !e.Touches || s.txn.Options.DryRun {
		return e, err
	}
	projection, err := s.txn.Projection(e.Definition)
	if err == nil {
		e.Files, err = h.Revision.Write(ctx, projection, e.Definition.Options[lake.MergeOption] == string(lake.MergeOnWrite))
	}
	if err != nil {
		return e, err
	}
	tombstones, err := s.tombstones(ctx, h, projection, &e)
	if err != nil {
		return e, err
	}
	err = s.txn.CompactAndPersist(ctx, h, projection, &e, slices.Concat(newRuns, tombstones))
	return e, err
}

// CompactAndPersist adds any auto-compaction that is due to an effect, and then is PersistOnTop.
func (t *Txn) CompactAndPersist(ctx context.Context, h Head, projection *view.Projection, e *Effect, newRuns []manifest.IndexRun) error {
	compacted, err := autoCompact(ctx, t, h, projection, e)
	if err != nil {
		return err
	}
	return t.PersistOnTop(ctx, h, e, slices.Concat(compacted, newRuns), false)
}

// tombstones returns index runs for the rows that a statement or an overwrite deletes, so that an older
// row that arrives late is ignored. An upsert or a delete by key has made its own.
func (s *staging) tombstones(ctx context.Context, h Head, projection *view.Projection, e *Effect) ([]manifest.IndexRun, error) {
	deleted := slices.DeleteFunc(slices.Clone(e.Changes), func(c manifest.Selection) bool { return c.Change != manifest.Delete })
	if len(deleted) == 0 || len(e.Definition.Precombine) == 0 || s.rules.Mode >= keyed.Upsert {
		return nil, nil
	}
	runs, err := keyed.Tombstones(ctx, s.options(projection.Layout), projection.RelationOfSelections(deleted), h.Revision.Version)
	if view.IsPermanentDamage(err) { // an overwrite is one way to get rid of a damaged file
		return keyed.TombstonesFromIndex(ctx, s.txn.Pending, RunsIn(e.Definition, h.Runs), deleted, h.Revision.Version)
	}
	return runs, err
}
