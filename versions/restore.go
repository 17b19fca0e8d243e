package versions

import (
	"context"
	"reflect"
	"slices"

	"lakefs-mount/internal/maintain/restore"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Restore makes a new version with the rows, the schema and the delete markers of an older one, which is given as
// for Snapshot. The writes that it undoes leave no marker, and apply again under their transaction ids.
// The options stay as they are. Only the rows that differ count as changes, and if nothing does, there is no new version.
func (t *Table) Restore(ctx context.Context, version string, options WriteOptions) (Result, error) {
	w := write{table: t, operation: operationRestore, options: options, needsRecords: true}
	return w.run(ctx, func(ctx context.Context) (Result, error) {
		return w.commitInTurn(ctx, func(s turnState) (effect, error) { return w.restoreIn(ctx, s, version) })
	})
}

// oldVersion is all that a restore brings back.
type oldVersion struct {
	commit     meta.Commit
	definition meta.Definition
	records    []meta.Record
	runs       []meta.StackedRun
}

func (t *Table) leaseVersion(ctx context.Context, version string) (v oldVersion, err error) {
	err = t.view(ctx, func(tx *meta.Tx, entry meta.Table) (err error) {
		if v.commit, err = findVersion(tx, entry, version); err != nil {
			return err
		}
		if v.definition, err = tx.Definition(entry.ID, v.commit.Definition); err == nil {
			v.records, err = countedRecords(tx, entry, v.commit)
		}
		if err == nil && len(v.definition.Key) > 0 {
			v.runs, err = tx.Runs(entry.ID, v.commit)
		}
		if err != nil {
			return err
		}
		return t.lake.lease(ctx, tx, entry, manifest.SpanOf(v.commit.Version))
	})
	return v, err
}

func (w *write) restoreIn(ctx context.Context, s turnState, version string) (e effect, err error) {
	old, err := w.table.leaseVersion(ctx, version)
	if err != nil {
		return e, err
	}
	job := restore.Job{
		Old:    restore.Version{Table: viewOf(w.table.id, old.definition, w.draft), Records: old.records},
		Newest: restore.Version{Table: viewOf(w.table.id, s.definition, w.draft), Records: s.records},
		Key:    columnsOf(old.definition, old.definition.Key), Version: s.revision.Version,
		Draft: w.draft, NewSorter: w.newSorter, Progress: w.options.Progress, Notice: w.options.notice,
	}
	outcome, err := job.Run(ctx)
	if err != nil {
		return e, err
	}
	e = effect{Result: outcome.Result, inserted: outcome.Inserted, updated: outcome.Updated, deleted: outcome.Deleted, lastSeq: s.entry.LastSeq}
	w.definition, e.restored = old.restoredDefinition(s.state), &old.commit.Version
	runs := runsIn(old.definition, old.runs)
	if e.touches = len(e.Changes) > 0 || !reflect.DeepEqual(old.definition.Schema, s.definition.Schema); !e.touches && old.commit.TopRun != s.head.TopRun {
		same, err := keyed.SameMarkers(ctx, w.draft, runs, runsIn(s.definition, s.runs), s.entry.TombstonesFrom)
		e.touches = !same || err != nil // a restore is one way to get rid of a damaged index
	}
	if !e.touches { // the writes since then may have cancelled out, but must apply again all the same
		same, err := w.table.lake.sameTransactions(ctx, s.entry, old.commit.Version)
		if e.touches = !same; err != nil {
			return e, err
		}
	}
	if !e.touches || w.options.DryRun {
		return e, ctx.Err()
	}
	if slices.ContainsFunc(old.runs, func(r meta.StackedRun) bool { return r.Salvaged }) {
		if runs, err = w.rebuildIndex(ctx, old.definition, old.records, runs); err != nil {
			return e, err
		}
	}
	s.runs = old.runs
	err = w.keep(ctx, s, &e, runs)
	return e, err
}

// restoredDefinition has the old columns and what describes the old index. All that has happened since stays known, for changes/.
func (v *oldVersion) restoredDefinition(s state) meta.Definition {
	d, newest := s.definition, s.definition.Schema
	d.Schema, d.OlderRuns, d.DigestsFrom = v.definition.Schema, v.definition.OlderRuns, v.definition.DigestsFrom
	if slices.ContainsFunc(filesOf(v.records), func(f view.File) bool { return f.Written < d.DigestsFrom }) {
		d.DigestsFrom = s.entry.Head + 2 // those files may now be stamped with the restore's own version
	}
	reversal := restore.Reversal(newest.Fields, d.Schema.Fields)
	if len(reversal.From.Fields) > 0 && len(d.Conversions) > len(v.definition.Conversions) || reversal.To.Has(schema.IsUntyped) {
		reversal.Version = s.entry.Head + 1
		d.Conversions = append(slices.Clip(d.Conversions), reversal)
	}
	nulls := newlyRequired(newest.Fields, d.Schema.Fields)
	for _, f := range d.Schema.Fields {
		if since := fieldWithID(newest, f.ID); f.Type.Kind.IsInteger() && !f.Masked && (since == nil || since.Masked || !since.Type.Kind.IsInteger()) {
			nulls = append(nulls, f.ID)
		}
	}
	for _, id := range nulls {
		if !slices.Contains(d.OnceNull, id) {
			d.OnceNull = append(slices.Clip(d.OnceNull), id)
		}
	}
	return d
}
