package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// side prepares one of the three versions for the row merge. d is the definition under which that writes.
func (t *tableMerge) side(ctx context.Context, s side, d meta.Definition) (_ threeway.Side, err error) {
	v := t.on[s]
	side := threeway.Side{Lake: v.lake, Entry: v.entry, Commit: v.commit, Files: v.files, DigestsFrom: manifest.Forever, View: t.view(s, v, t.txn.Pending)}
	if side.Projection, err = view.NewProjection(side.View, view.VersionFolder); err != nil {
		return side, err
	}
	isAsStored := !t.any(func(f *field) bool { return f.converts(s) || f.idOn(s) != f.ID })
	if side.Adoptable = isAsStored && s == sourceSide && !t.adoptsNone; isAsStored && keyed.KeepsDigests(v.definition.Schema, d.Schema) {
		side.DigestsFrom = v.definition.DigestsFrom
	}
	if len(d.Key) > 0 {
		side.Runs, err = t.index(ctx, s, d, side.View.History.After(v.number))
	}
	if err == nil && s == targetSide && t.any(func(f *field) bool { return f.converts(s) }) {
		side.Files, err = t.convertTarget(ctx, side.Projection)
	}
	if s == targetSide {
		t.head.Revision.Find = finderOf(side.Files)
	}
	return side, err
}

func finderOf(files []manifest.Entry) func(seq int64) (manifest.Entry, bool, error) {
	bySeq := make(map[int64]manifest.Entry, len(files))
	for _, entry := range files {
		bySeq[entry.File.Seq] = entry
	}
	return func(seq int64) (manifest.Entry, bool, error) {
		entry, found := bySeq[seq]
		return entry, found, nil
	}
}

// index returns a side's key index in the types of the merged definition, to which some conversions lead.
func (t *tableMerge) index(ctx context.Context, s side, merged meta.Definition, conversions convert.History) (runs []manifest.IndexRun, err error) {
	v := t.on[s]
	d, stacked := v.definition, v.runs
	if s != targetSide && slices.ContainsFunc(stacked, func(r meta.StackedRun) bool { return r.Salvaged }) { // a repair has dropped entries
		if runs, err = t.txn.RebuildIndex(ctx, d, v.files, write.RunsIn(d, stacked)); err != nil {
			return nil, err
		}
		stacked, d.OlderRuns = write.StackRuns(runs, nil, 0), nil
	}
	keys := write.Retyping(d.Schema, merged)
	if keys.History = conversions; !keys.Converts() {
		if merged.OlderRuns = d.OlderRuns; !keys.KeepsEncoding() {
			merged.OlderRuns = append(slices.Clip(d.OlderRuns), meta.OlderRuns{LastRun: manifest.Forever, Columns: d.Schema})
		}
		return write.RunsIn(merged, stacked), nil
	}
	revision := edit.NewRevision(v.number+1, v.entry.LastSeq, t.txn.Pending)
	revision.Find = finderOf(v.files)
	runs, _, err = keys.Reindex(ctx, keyed.Table{Revision: revision, Runs: write.RunsIn(d, stacked), TombstonesFrom: v.entry.TombstonesFrom}, t.txn.NewSorter())
	if misfit, isMisfit := errors.AsType[*keyed.RetypeError](err); isMisfit {
		if s == baseSide {
			return nil, errNoBase
		}
		at := slices.IndexFunc(t.fields, func(f *field) bool { return t.hasRole(f) && f.converts(s) })
		return nil, &view.ValueError{Column: t.fields[at].Name, Err: misfit}
	}
	return runs, err
}

// checkConversions fails with a *view.ValueError if a side has written a value that the other side's new type cannot hold.
func (t *tableMerge) checkConversions(ctx context.Context) error {
	for f := range t.all() {
		for _, s := range []side{sourceSide, targetSide, baseSide} {
			if !f.converts(s) || convert.CanConvert(&f.on[s].Type, &f.Type) {
				continue
			} else if s == baseSide {
				return errNoBase
			}
			return &view.ValueError{Column: strings.Join(f.path(), "."), Err: fmt.Errorf("%s does not convert to %s", f.on[s].Type, f.Type)}
		}
	}
	return cmp.Or(t.checkNewValues(ctx, sourceSide), t.checkNewValues(ctx, targetSide))
}

// checkNewValues converts the values that a side has written since the base. Its other values the converting side has seen.
func (t *tableMerge) checkNewValues(ctx context.Context, s side) error {
	var positions []int
	var names []string
	for f := range t.all() {
		if at := t.positionOf(f); t.mayMisfit(f, s) && !slices.Contains(positions, at) {
			positions, names = append(positions, at), append(names, f.pathOn(s)[0])
		}
	}
	if len(positions) == 0 {
		return nil
	}
	var narrow func([]schema.Field) []schema.Field
	if len(t.head.Definition.Key) > 0 && t.merger.prefer == threeway.Neither { // otherwise a whole row may win
		narrow = func(fields []schema.Field) []schema.Field {
			return slices.DeleteFunc(fields, func(f schema.Field) bool { return !slices.Contains(names, f.Name) })
		}
	}
	d, err := t.compare(ctx, t.on[baseSide], t.on[s], narrow)
	if err != nil {
		return err
	}
	strict := t.view(s, t.on[s], t.txn.Pending)
	last := &strict.History[len(strict.History)-1]
	last.NullsMisfits, last.IsPending = nil, true
	projection, err := view.NewProjection(strict, view.VersionFolder)
	if err != nil {
		return err
	}
	return projection.RelationOfFiles(d.New.Files).NewScan(ctx, positions).Only(d.New.Own.Without(d.New.Matched)).Each(func(*batch.Batch) error { return nil })
}

// convertTarget rewrites the target's files in the merged types. The row merge then starts from those, so that the version's
// changes show the rows that leave in those types too.
func (t *tableMerge) convertTarget(ctx context.Context, projection *view.Projection) ([]manifest.Entry, error) {
	files := manifest.Files(t.head.Files)
	err := t.txn.RewriteFiles(ctx, projection, files)
	entries := slices.Clone(t.head.Files)
	for i := range entries {
		entries[i].File = files[i]
		entries[i].File.Revised = t.head.Revision.Version
	}
	return entries, err
}

// store writes what the version needs beyond the row merge's files, and makes it all durable.
func (t *tableMerge) store(ctx context.Context, e *write.Effect, rows *threeway.Table, newRuns []manifest.IndexRun) error {
	converts := t.any(func(f *field) bool { return f.converts(targetSide) })
	narrows := !write.SameColumns(rows.Definition.Schema, e.Definition.Schema)
	if t.txn.Options.DryRun && !narrows {
		return nil
	}
	relaxed, err := t.txn.Projection(rows.Definition)
	if err == nil {
		e.Files, err = rows.Revision.Write(ctx, relaxed, e.Definition.Options[lake.MergeOption] == string(lake.MergeOnWrite))
	}
	if err != nil {
		return err
	}
	ended := map[int64]bool{}
	for _, entry := range e.Ended {
		ended[entry.File.Seq] = true
	}
	untouched := slices.DeleteFunc(manifest.Files(rows.Target.Files), func(f manifest.File) bool { return ended[f.Seq] })
	if converts || t.any(func(f *field) bool { return f.Required && !f.isMapKey && f.mayBeNullOn(targetSide) }) {
		for i := range untouched {
			untouched[i].Revised = rows.Revision.Version
		}
		e.Ended, e.Added, untouched = t.head.Files, slices.Concat(untouched, e.Added), nil
	}
	if err := t.maskNulls(ctx, relaxed, e.Definition.Schema, slices.Concat(untouched, e.Added)); err != nil {
		return err
	}
	projection, err := t.txn.Projection(e.Definition)
	if err != nil {
		return err
	}
	if !narrows && !converts {
		return t.txn.CompactAndPersist(ctx, t.head, projection, e, newRuns)
	}
	if len(e.Definition.Key) > 0 && !keyed.KeepsDigests(rows.Definition.Schema, e.Definition.Schema) {
		e.Definition.DigestsFrom = rows.Revision.Version + 1
	}
	if narrows { // this fails at a null
		if err := t.txn.RewriteFiles(ctx, projection, e.Added); err != nil {
			return err
		}
	}
	if converts {
		return t.txn.Persist(ctx, t.head, e, slices.Concat(newRuns, rows.Target.Runs))
	}
	return t.txn.PersistOnTop(ctx, t.head, e, newRuns, false)
}

// maskNulls masks each integer column that gets its first null from a side on which it was no integer, or was absent.
func (t *tableMerge) maskNulls(ctx context.Context, projection *view.Projection, merged schema.Schema, files []manifest.File) (err error) {
	var doubtful []int
	for i, f := range t.fields {
		isInteger := func(s side) bool { return f.typedOn(s) != nil && f.on[s].Type.Kind.IsInteger() }
		if f.Type.Kind.IsInteger() && !f.Masked && !f.Required && (!isInteger(sourceSide) || !isInteger(targetSide)) {
			doubtful = append(doubtful, i)
		}
	}
	nullFree := slices.Clone(doubtful)
	for i := 0; i < len(files) && len(nullFree) > 0 && err == nil; i++ {
		var deleted *roaring.Bitmap
		if deleted, err = view.ReadBitmap(ctx, files[i].Bitmap, t.txn.Pending); err == nil {
			nullFree, err = projection.NullFree(ctx, files[i], nullFree, deleted)
		}
	}
	for _, i := range doubtful {
		merged.Fields[i].Masked = !slices.Contains(nullFree, i)
	}
	return err
}
