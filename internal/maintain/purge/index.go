package purge

import (
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// isRowless reports whether an entry is a delete marker, or has outlived every copy of its row.
func (j *Job) isRowless(e keyindex.Entry) bool {
	return j.held[e.Seq] == nil || !j.held[e.Seq].Contains(e.Row)
}

// findRowless adds the keys of the rowless entries that the predicate selects, each taken for a row that is null in all other columns.
func (j *Job) findRowless(ctx context.Context) error {
	files, err := j.stageRowless(ctx)
	if err != nil || len(files) == 0 {
		return err
	}
	chosen := map[int]*roaring.Bitmap{}
	err = j.selectIn(j.Shape, files, func(place view.RowID) { positionsOf(chosen, place.File()).Add(place.Position()) })
	if err != nil {
		return err
	}
	return j.eachKey(ctx, files, chosen, func(key []byte, _ view.RowID) { j.Keys.Add(key) })
}

// stageRowless writes the key and precombine columns of those entries.
func (j *Job) stageRowless(ctx context.Context) ([]manifest.File, error) {
	const batchRows = 4096
	given := slices.Concat(j.Key, j.Precombine)
	columns := slices.Compact(slices.Sorted(slices.Values(given)))
	var known schema.Schema
	for _, column := range columns {
		known.Fields = append(known.Fields, j.Shape.Layout.Schema.Fields[column])
	}
	options := j.Stage
	options.Table = batch.NewLayout(known)
	staged, b := stage.NewWriter(ctx, options), options.Table.NewBatch()
	fields := make([][]byte, len(given))
	add := func() error {
		for i, column := range columns {
			if field, out := fields[slices.Index(given, column)], &b.Columns[i]; field == nil || field[0] == scalar.KeyNull {
				out.AppendEntry(0, 0)
			} else {
				out.AppendEntry(0, out.MaxDef)
				out.AppendValue(scalar.DecodeKey(nil, &known.Fields[i].Type, field))
			}
		}
		if b.Rows++; b.Rows < batchRows {
			return nil
		}
		defer b.Reset()
		return staged.Add(b)
	}
	var err error
	for i := 0; i < len(j.runs) && err == nil; i++ {
		err = j.eachEntry(ctx, j.runs[i], func(key, order []byte, e keyindex.Entry) error {
			if key == nil || !j.isRowless(e) {
				return nil
			}
			clear(fields)
			for i, rest := 0, slices.Concat(key, order); len(rest) > 0; i++ {
				fields[i], rest = scalar.CutKey(rest)
			}
			return add()
		})
	}
	if err == nil && b.Rows > 0 {
		err = staged.Add(b)
	}
	if err != nil {
		return nil, staged.Abandon(err)
	}
	files, _, err := staged.Finish()
	for i := range files {
		files[i] = j.unconverted(files[i])
	}
	return files, err
}

// eachEntry gives each key and its precombine values in each of their meanings.
func (j *Job) eachEntry(ctx context.Context, run inventory.Run, visit func(key, order []byte, e keyindex.Entry) error) error {
	meanings := j.Meanings(run)
	return keyindex.Each(ctx, j.Stage.Pending, []manifest.IndexRun{run.IndexRun}, func(old []byte, e keyindex.Entry) error {
		for _, meaning := range meanings {
			key, _ := meaning.Key(old)
			order, _ := meaning.Order(e.Order)
			if err := visit(key, order, e); err != nil {
				return err
			}
		}
		return nil
	})
}

// rewriteRun returns the run without the entries of purged rows and keys, or nil if it has none of those.
func (j *Job) rewriteRun(ctx context.Context, run inventory.Run) (*meta.StackedRun, error) {
	meanings := j.Meanings(run)
	keeps := func(old []byte, e keyindex.Entry) bool {
		if !j.isRowless(e) {
			return !j.isErased(e.Seq, e.Row)
		}
		return !slices.ContainsFunc(meanings, func(meaning Meaning) bool {
			key, _ := meaning.Key(old)
			return key != nil && j.Keys.Has(key)
		})
	}
	runs, found := []manifest.IndexRun{run.IndexRun}, errors.New("found")
	err := keyindex.Each(ctx, j.Stage.Pending, runs, func(key []byte, e keyindex.Entry) error {
		if !keeps(key, e) {
			return found
		}
		return nil
	})
	if !errors.Is(err, found) {
		return nil, err
	}
	rest, err := keyindex.Merge(ctx, j.Stage.Pending, runs, func(key []byte, e keyindex.Entry) (bool, error) { return keeps(key, e), nil })
	return new(run.WithRun(rest)), err
}
