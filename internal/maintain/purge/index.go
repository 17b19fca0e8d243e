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
	"lakefs-mount/schema"
)

// sharedRun is the object of an index run, which several members may have.
type sharedRun struct {
	manifest.IndexRun
	holders []*member
	// recodings are the ways to read the run in the types of each holder's job. A restore may have undone the later
	// conversions, so it is read with and without them.
	recodings map[*job][]keyed.Recoding
}

func (s *sharedRun) addHolder(m *member, run inventory.Run) {
	if !slices.Contains(s.holders, m) {
		s.holders = append(s.holders, m)
	}
	if s.recodings[m.job] != nil {
		return
	}
	older := m.definitions[run.Definition]
	columns, _ := write.ColumnsOfRun(older, run.StackedRun)
	r := write.Retyping(columns, m.job.spanning)
	s.recodings[m.job] = []keyed.Recoding{r.Recoding()}
	if r.History = m.job.spanning.Conversions.After(older.Version); r.Converts() {
		s.recodings[m.job] = append(s.recodings[m.job], r.Recoding())
	}
}

// fileOf returns the file that has an entry's row. It returns nil if the entry is rowless: it is a tombstone, or has outlived
// every stored copy of its row. A row that one holder has vacuumed may be live in another.
func (s *sharedRun) fileOf(e keyindex.Entry) *fileRows {
	for _, m := range s.holders {
		if o := m.bySeq[e.Seq]; o != nil && o.rows.held.Contains(e.Row) {
			return o.rows
		}
	}
	return nil
}

// findRowless collects the keys of the rowless entries that the predicate selects. An entry counts as a row that is null in
// all other columns.
func (j *job) findRowless(ctx context.Context) error {
	if len(j.key) == 0 {
		return nil
	}
	files, err := j.stageRowless(ctx)
	if err != nil || len(files) == 0 {
		return err
	}
	chosen := map[int]*roaring.Bitmap{}
	err = j.selectIn(ctx, j.projection, files, func(id view.RowID) { positionsOf(chosen, id.File()).Add(id.Position()) })
	if err != nil {
		return err
	}
	return j.eachKey(ctx, files, chosen, func(key []byte, _ view.RowID) { j.addKey(key) })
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
	for _, run := range j.prefetchedRuns(ctx, slices.DeleteFunc(slices.Clone(j.runs), func(run *sharedRun) bool { return run.recodings[j] == nil })) {
		err = j.eachEntry(ctx, run, func(key, order []byte, e keyindex.Entry) error {
			if key == nil || run.fileOf(e) != nil {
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
		files[i] = unconverted(files[i])
	}
	return files, err
}

// prefetchedRuns yields some runs in order, while the next ones are fetched.
func (f *family) prefetchedRuns(ctx context.Context, runs []*sharedRun) iter.Seq2[int, *sharedRun] {
	return storage.Prefetching(ctx, f.txn.Pending, runs, func(run *sharedRun) []storage.Want { return []storage.Want{view.WantAll(&run.Blob)} })
}

// eachEntry visits each entry of a run, once for each of the run's recodings.
func (j *job) eachEntry(ctx context.Context, run *sharedRun, visit func(key, order []byte, e keyindex.Entry) error) error {
	recodings := run.recodings[j]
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

// keeps reports whether an entry of the run is of no purged row or key.
func (s *sharedRun) keeps(old []byte, e keyindex.Entry) bool {
	if file := s.fileOf(e); file != nil {
		return !file.erased.Contains(e.Row)
	}
	for j, recodings := range s.recodings {
		for _, r := range recodings {
			if key, _ := r.Key(old); key != nil && j.keys.has(key) {
				return false
			}
		}
	}
	return true
}

// rewrite writes the run again without the entries of purged rows and keys, if it has any. rest is empty if no entry is left.
func (s *sharedRun) rewrite(ctx context.Context, pending *storage.Pending) (rest []manifest.IndexRun, hasAny bool, err error) {
	runs, found := []manifest.IndexRun{s.IndexRun}, errors.New("found")
	err = keyindex.Each(ctx, pending, runs, func(key []byte, e keyindex.Entry) error {
		if !s.keeps(key, e) {
			return found
		}
		return nil
	})
	if !errors.Is(err, found) {
		return nil, false, err
	}
	rest, err = keyindex.Merge(ctx, pending, runs, func(key []byte, e keyindex.Entry) (bool, error) { return s.keeps(key, e), nil })
	return rest, true, err
}
