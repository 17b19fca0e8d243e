package view

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
)

const batchRows = 8192

// Scan calls visit with the part's rows in order, in batches that are valid during the call.
func (p *ServedFile) Scan(ctx context.Context, visit func(*batch.Batch) error) error {
	if p.isPack() {
		return p.scanPack(ctx, os.TempDir(), batchRows, visit)
	}
	return Relation{p.shape, []*ServedFile{p}}.ScanAll(ctx).Each(visit)
}

// HasNull reports whether a scalar column of a file has a null, other than at some positions.
func (s *Projection) HasNull(ctx context.Context, f manifest.File, column int, except *roaring.Bitmap) (found bool, err error) {
	err = s.withStoredFile(ctx, &f, func(src *storedFile) (err error) {
		leaf, index, skipped := s.stored.Columns[column].First, uint32(0), src.indexesOf(except)
		if src.isAdded(leaf) {
			found = !src.without(except).IsEmpty()
			return nil
		}
		for group := 0; group < src.NumRowGroups() && !found && err == nil; group++ {
			err = src.RowGroup(group).Pages(src.plan[leaf].Source, func(page *batch.Column) error {
				for _, def := range page.Def {
					found, index = found || def < page.MaxDef && !skipped.Contains(index), index+1
				}
				return nil
			})
		}
		return err
	})
	return found, err
}

// Fetch adds the cells of the rows at some ascending positions of a file to a sorter, and
// changes positions. keyOf appends the key of the i-th, and is called from several goroutines.
func (s *Projection) Fetch(ctx context.Context, f manifest.File, positions []uint32, keyOf func(dst []byte, i int) []byte, into *spill.Sorter) error {
	return s.withStoredFile(ctx, &f, func(src *storedFile) error {
		src.toIndexes(positions)
		return src.fetch(ctx, positions, keyOf, into)
	})
}

// fetch takes indexes, which may repeat.
func (s *storedFile) fetch(ctx context.Context, indexes []uint32, keyOf func(dst []byte, i int) []byte, into *spill.Sorter) error {
	if indexes[len(indexes)-1] >= s.starts[s.NumRowGroups()] {
		return BlobError(&s.blob, errors.New("it lacks a row that the index leads to"))
	}
	fetching, ctx := errgroup.WithContext(ctx)
	fetching.SetLimit(runtime.GOMAXPROCS(0))
	for group, first := 0, 0; first < len(indexes); group++ {
		end := sort.Search(len(indexes), func(i int) bool { return indexes[i] >= s.starts[group+1] })
		if first < end {
			kept, f := s.keptGroup(roaring.BitmapOf(indexes[first:end]...), group), fetcher{indexes[:end], first, keyOf, into}
			fetching.Go(func() error { return s.withinBudget(ctx, kept.RowGroup, func() error { return f.fetch(kept) }) })
		}
		first = end
	}
	return fetching.Wait()
}

// fetcher takes rows from one row group.
type fetcher struct {
	indexes []uint32
	next    int // in indexes
	keyOf   func(dst []byte, i int) []byte
	into    *spill.Sorter
}

func (f *fetcher) fetch(kept *keptGroup) error {
	rows, err := kept.newReader(f.into.Dir)
	if err != nil {
		return err
	}
	defer rows.close()
	var picker batch.Picker
	var records spill.Buffer
	var key, cells []byte
	for {
		b, err := rows.next()
		if b == nil {
			return cmp.Or(err, f.into.AddBuffer(&records))
		}
		picker.Index(b)
		for row := range b.Rows {
			cells = picker.AppendRow(cells[:0], kept.shown.Columns, row)
			for index := f.indexes[f.next]; f.next < len(f.indexes) && f.indexes[f.next] == index; f.next++ {
				key = f.keyOf(key[:0], f.next)
				records.Add(key, cells)
			}
		}
		if f.into.IsFull(&records) {
			if err := f.into.AddBuffer(&records); err != nil {
				return err
			}
		}
	}
}
