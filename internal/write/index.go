package write

import (
	"context"
	"slices"

	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// Retyping compares a definition's key and precombine columns with those of an earlier schema.
func Retyping(was schema.Schema, d meta.Definition) keyed.Retyping {
	retyped := func(ids []int32) (columns []keyed.Retyped) {
		for _, id := range ids {
			columns = append(columns, keyed.Retyped{Field: *lake.FieldWithID(d.Schema, id), Was: lake.FieldWithID(was, id).Type})
		}
		return columns
	}
	return keyed.Retyping{Key: retyped(d.Key), Precombine: retyped(d.Precombine)}
}

// olderRuns records the types in which a state's index runs are encoded, for a later definition that widens them.
func olderRuns(s State) meta.OlderRuns {
	d, older := s.Definition, meta.OlderRuns{LastRun: s.Entry.LastRun}
	for _, f := range d.Schema.Fields {
		if slices.Contains(d.Key, f.ID) || slices.Contains(d.Precombine, f.ID) {
			older.Columns.Fields = append(older.Columns.Fields, f)
		}
	}
	return older
}

// RunsIn returns an index that answers in the types of a definition.
func RunsIn(d meta.Definition, stacked []meta.StackedRun) []manifest.IndexRun {
	var runs []manifest.IndexRun
	for _, run := range stacked {
		if columns, isOlder := ColumnsOfRun(d, run); isOlder {
			run.Older = Retyping(columns, d).Translator()
		}
		if run.Entries > 0 {
			runs = append(runs, run.IndexRun)
		}
	}
	return runs
}

// ColumnsOfRun returns a schema that has the key and precombine columns in the types in which a run encodes them.
func ColumnsOfRun(d meta.Definition, run meta.StackedRun) (_ schema.Schema, isOlder bool) {
	if at := slices.IndexFunc(d.OlderRuns, func(o meta.OlderRuns) bool { return run.Number <= o.LastRun }); at >= 0 {
		return d.OlderRuns[at].Columns, true
	}
	return d.Schema, false
}

// keyedTable returns the newest version, with an index that answers in the types of a definition.
func (h *Head) keyedTable(d meta.Definition) keyed.Table {
	return keyed.Table{Revision: h.Revision, Runs: RunsIn(d, h.Runs), DigestsFrom: d.DigestsFrom, TombstonesFrom: h.Entry.TombstonesFrom}
}

// StackRuns numbers the new runs of an index, and links each to the run below it. Runs that are in old keep their numbers.
func StackRuns(runs []manifest.IndexRun, old []meta.StackedRun, lastNumber int64) []meta.StackedRun {
	stacked := make([]meta.StackedRun, len(runs))
	var below int64
	for i, run := range slices.Backward(runs) {
		if same := slices.IndexFunc(old, func(r meta.StackedRun) bool { return r.Object == run.Object }); same >= 0 {
			stacked[i] = old[same]
		} else {
			lastNumber++
			stacked[i] = meta.StackedRun{IndexRun: run, Number: lastNumber, Below: below}
		}
		below = stacked[i].Number
	}
	return stacked
}

// RebuildIndex returns an index of a version's rows, which keeps the tombstones of some old runs.
func (t *Txn) RebuildIndex(ctx context.Context, d meta.Definition, files []manifest.Entry, old []manifest.IndexRun) ([]manifest.IndexRun, error) {
	projection, err := t.Projection(d)
	if err != nil {
		return nil, err
	}
	return keyed.Rebuild(ctx, t.FileOptions(d, projection.Layout), projection, manifest.Files(files), old)
}

// Indexed returns the same rows with their version's key index, if they have one, so that a scan can find keys in it.
func Indexed(rows *read.Rows) *read.Rows {
	if rows.StoredIndex != nil {
		stored, indexed := rows.StoredIndex, *rows
		indexed.Index = keyindex.Lookup(stored.Store(), func(ctx context.Context) ([]manifest.IndexRun, error) {
			d, runs, err := stored.Read(ctx)
			return RunsIn(d, runs), err
		})
		return &indexed
	}
	return rows
}

// rows returns the newest version's rows, with its key index if it has one. The head must have all its files.
func (h *Head) rows(projection *view.Projection) view.Relation {
	rows := projection.RelationOfFiles(manifest.Files(h.Files))
	if len(h.Definition.Key) > 0 {
		rows.Index = keyindex.Lookup(h.Revision.Pending, func(context.Context) ([]manifest.IndexRun, error) { return RunsIn(h.Definition, h.Runs), nil })
	}
	return rows
}
