package merge

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/schema"
)

// store writes what the version needs beyond the row merge's files, and makes it all durable.
func (t *tableMerge) store(ctx context.Context, e *write.Effect, rows *threeway.Table, newRuns []manifest.IndexRun) error {
	converts := t.anyField(func(f *field) bool { return f.converts(targetSide) })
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
	untouched := slices.DeleteFunc(manifest.Files(t.targetFiles), func(f manifest.File) bool { return ended[f.Seq] })
	if converts || t.anyField(func(f *field) bool { return f.Required && !f.isMapKey && f.mayBeNullOn(targetSide) }) {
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
