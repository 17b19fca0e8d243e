package purge

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/scalar"
	"lakefs-mount/internal/keyindex"
	"lakefs-mount/internal/maintain/inventory"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/write"
	"lakefs-mount/internal/write/keyed"
	"lakefs-mount/internal/write/stage"
	"lakefs-mount/meta"
	"lakefs-mount/schema"
)

// recodingsOf returns the ways to read a run in the spanning types. A restore may have undone the later conversions,
// so it reads with and without them.
func (j *job) recodingsOf(run inventory.Run) []keyed.Recoding {
	older := j.definitions[run.Definition]
	columns, _ := write.ColumnsOfRun(older, run.StackedRun)
	r := write.Retyping(columns, j.spanning)
	recodings := []keyed.Recoding{r.Recoding()}
	if r.History = j.spanning.Conversions.After(older.Version); r.Converts() {
		recodings = append(recodings, r.Recoding())
	}
	return recodings
}

// isRowless reports whether an index entry is a tombstone, or has outlived every stored copy of its row.
func (j *job) isRowless(e keyindex.Entry) bool {
	return j.held[e.Seq] == nil || !j.held[e.Seq].Contains(e.Row)
}

// findRowless collects the keys of the rowless entries that the predicate selects. An entry counts as a row that is null in
// all other columns.
func (j *job) findRowless(ctx context.Context) error {
	files, err := j.stageRowless(ctx)
	if err != nil || len(files) == 0 {
		return err
	}
	chosen := map[int]*roaring.Bitmap{}
	err = j.selectIn(ctx, j.projection, files, func(id view.RowID) { positionsOf(chosen, id.File()).Add(id.Position()) })
	if err != nil {
		return err
	}
	return j.eachKey(ctx, files, chosen, func(key []byte, _ view.RowID) { j.keys.add(key) })
}

// stageRowless writes the key and precombine values of the rowless entries as data files, for the predicate to read.
func (j *job) stageRowless(ctx context.Context) ([]manifest.File, error) {
	const batchRows = 4096
	given := slices.Concat(j.key, j.precombine)
	columns := slices.Compact(slices.Sorted(slices.Values(given)))
	var known schema.Schema
	for _, column := range columns {
		known.Fields = append(known.Fields, j.projection.Layout.Schema.Fields[column])
	}
	options := stage.Options{Pending: j.txn.Pending, ScratchDir: j.txn.ScratchDir, Table: batch.NewLayout(known), Sizes: j.txn.Table.Lake.Sizes}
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
	for _, run := range j.prefetchedRuns(ctx) {
		err = j.eachEntry(ctx, run, func(key, order []byte, e keyindex.Entry) error {
			if key == nil || !j.isRowless(e) {
				return nil
			}
			clear(fields)
			for i, rest := 0, slices.Concat(key, order); len(rest) > 0; i++ {
				fields[i], rest = scalar.CutKey(rest)
			}
			return add()
		})
		if err != nil {
			break
		}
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

// prefetchedRuns yields the runs in order, while the next ones are fetched.
func (j *job) prefetchedRuns(ctx context.Context) iter.Seq2[int, inventory.Run] {
	return storage.Prefetching(ctx, j.txn.Pending, j.runs, func(run inventory.Run) []storage.Want { return []storage.Want{view.WantAll(&run.Blob)} })
}

// eachEntry visits each entry of a run, once for each of the run's recodings.
func (j *job) eachEntry(ctx context.Context, run inventory.Run, visit func(key, order []byte, e keyindex.Entry) error) error {
	recodings := j.recodingsOf(run)
	return keyindex.Each(ctx, j.txn.Pending, []manifest.IndexRun{run.IndexRun}, func(old []byte, e keyindex.Entry) error {
		for _, r := range recodings {
			key, _ := r.Key(old)
			order, _ := r.Order(e.Order)
			if err := visit(key, order, e); err != nil {
				return err
			}
		}
		return nil
	})
}

// rewriteRun writes a run again without the entries of purged rows and keys. It returns nil if the run has no such entry.
func (j *job) rewriteRun(ctx context.Context, run inventory.Run) (*meta.StackedRun, error) {
	recodings := j.recodingsOf(run)
	keeps := func(old []byte, e keyindex.Entry) bool {
		if !j.isRowless(e) {
			return !j.isErased(e.Seq, e.Row)
		}
		return !slices.ContainsFunc(recodings, func(r keyed.Recoding) bool {
			key, _ := r.Key(old)
			return key != nil && j.keys.has(key)
		})
	}
	runs, found := []manifest.IndexRun{run.IndexRun}, errors.New("found")
	err := keyindex.Each(ctx, j.txn.Pending, runs, func(key []byte, e keyindex.Entry) error {
		if !keeps(key, e) {
			return found
		}
		return nil
	})
	if !errors.Is(err, found) {
		return nil, err
	}
	rest, err := keyindex.Merge(ctx, j.txn.Pending, runs, func(key []byte, e keyindex.Entry) (bool, error) { return keeps(key, e), nil })
	return new(run.WithRun(rest)), err
}
