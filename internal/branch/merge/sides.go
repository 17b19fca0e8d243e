package merge

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/edit"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
)

// side prepares one of the three versions for the row merge. d is the definition under which that writes.
func (t *tableMerge) side(ctx context.Context, s side, d meta.Definition) (_ threeway.Side, err error) {
	v := t.on[s]
	of := threeway.Side{Lake: v.lake, Entry: v.entry, Commit: v.commit, Files: v.files, DigestsFrom: manifest.Forever, View: t.view(s, v, t.txn.Pending)}
	if of.Projection, err = view.NewProjection(of.View, view.VersionFolder); err != nil {
		return of, err
	}
	isAsStored := !t.anyField(func(f *field) bool { return f.converts(s) || f.idOn(s) != f.ID })
	if of.Adoptable = isAsStored && s == sourceSide && !t.adoptsNone; isAsStored && keyed.KeepsDigests(v.definition.Schema, d.Schema) {
		of.DigestsFrom = v.definition.DigestsFrom
	}
	if s == targetSide {
		if t.anyField(func(f *field) bool { return f.converts(s) }) {
			of.Files, err = t.convertTarget(ctx, of.Projection)
		}
		t.head.Revision.Find, t.targetFiles = finderOf(of.Files), of.Files
	}
	if err == nil && slices.ContainsFunc(d.ColumnsOf(d.Key), func(column int) bool { return t.mayMisfit(t.fields[column], s) }) {
		of.Files, err = t.withoutMisfitKeys(ctx, s, of)
	}
	if err == nil && len(d.Key) > 0 {
		of.Runs, err = t.index(ctx, s, of, d)
	}
	return of, err
}

// withoutMisfitKeys leaves out a side's rows whose keys the merged types cannot hold. The side that converted the key has
// deleted them, so the target loses them too.
func (t *tableMerge) withoutMisfitKeys(ctx context.Context, s side, of threeway.Side) ([]manifest.Entry, error) {
	misfits, scan := view.RowSet{}, of.Projection.RelationOfFiles(manifest.Files(of.Files)).NewScan(ctx, of.View.Key)
	err := scan.EachWithIDs(func(b *batch.Batch, ids []view.RowID) error {
		for _, column := range of.View.Key {
			key := &b.Columns[scan.Node(column).First]
			for row, def := range key.Def {
				if def < key.MaxDef {
					misfits.Add(ids[row])
				}
			}
		}
		return nil
	})
	files, bitmaps := slices.Clone(of.Files), view.NewBitmapWriter(t.txn.Pending)
	for number, positions := range misfits {
		f := &files[number].File
		if err == nil && s == targetSide {
			var stored *edit.StoredFile
			if stored, err = t.head.Revision.FileOf(ctx, f.Seq, positions.Minimum()); err == nil {
				stored.Deleted.Or(positions)
			}
		}
		if f.Rows -= int64(positions.GetCardinality()); err == nil {
			f.Bitmap, err = bitmaps.Extend(ctx, f.Bitmap, positions)
		}
	}
	return slices.DeleteFunc(files, func(entry manifest.Entry) bool { return entry.File.Rows == 0 }), cmp.Or(err, bitmaps.Close())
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

// index returns a side's key index in the types of the merged definition.
func (t *tableMerge) index(ctx context.Context, s side, of threeway.Side, merged meta.Definition) (runs []manifest.IndexRun, err error) {
	v := t.on[s]
	d, stacked := v.definition, v.runs
	if s != targetSide && slices.ContainsFunc(stacked, func(r meta.StackedRun) bool { return r.Salvaged }) { // a repair has dropped entries
		if runs, err = t.txn.RebuildIndex(ctx, d, v.files, write.RunsIn(d, stacked)); err != nil {
			return nil, err
		}
		stacked, d.OlderRuns = write.StackRuns(runs, nil, 0), nil
	}
	keys := write.Retyping(d.Schema, merged)
	if keys.History = of.View.History.After(v.number); !keys.Converts() {
		if merged.OlderRuns = d.OlderRuns; !keys.KeepsEncoding() {
			merged.OlderRuns = append(slices.Clip(d.OlderRuns), meta.OlderRuns{LastRun: manifest.Forever, Columns: d.Schema})
		}
		return write.RunsIn(merged, stacked), nil
	}
	revision := edit.NewRevision(v.number+1, v.entry.LastSeq, t.txn.Pending)
	revision.Find = finderOf(of.Files)
	runs, _, err = keys.Reindex(ctx, keyed.Table{Revision: revision, Runs: write.RunsIn(d, stacked), TombstonesFrom: v.entry.TombstonesFrom}, t.txn.NewSorter())
	if misfit, isMisfit := errors.AsType[*keyed.RetypeError](err); isMisfit {
		if s == baseSide {
			return nil, errNoBase
		}
		indexed := merged.ColumnsOf(slices.Concat(merged.Key, merged.Precombine))
		at := slices.IndexFunc(indexed, func(column int) bool { return t.fields[column].converts(s) })
		return nil, &view.ValueError{Column: t.fields[indexed[at]].Name, Err: misfit}
	}
	return runs, err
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
