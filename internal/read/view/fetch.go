package view

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
)

const batchRows = 8192

// Scan calls visit with the file's rows in order, in batches that are valid during the call.
func (s *ServedFile) Scan(ctx context.Context, visit func(*batch.Batch) error) error {
	if s.isPack() {
		return s.scanPack(ctx, os.TempDir(), batchRows, visit)
	}
	return Relation{s.projection, []*ServedFile{s}}.ScanAll(ctx).Each(visit)
}

// HasNull reports whether a scalar column of a file has a null in any row but the excepted positions.
func (p *Projection) HasNull(ctx context.Context, f manifest.File, column int, except *roaring.Bitmap) (found bool, err error) {
	err = p.withStoredFile(ctx, &f, func(stored *storedFile) (err error) {
		leaf, index, skipped := p.stored.Columns[column].First, uint32(0), stored.indexesOf(except)
		if stored.isAdded(leaf) {
			found = !stored.without(except).IsEmpty()
			return nil
		}
		for group := 0; group < stored.NumRowGroups() && !found && err == nil; group++ {
			err = stored.RowGroup(group).Pages(stored.plan[leaf].Source, func(page *batch.Column) error {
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

// Fetch adds the rows at some ascending positions of a file to a sorter, as cells. It overwrites positions.
// keyOf appends the sort key of the i-th row, and is called from several goroutines.
func (p *Projection) Fetch(ctx context.Context, f manifest.File, positions []uint32, keyOf func(dst []byte, i int) []byte, into *spill.Sorter) error {
	return p.withStoredFile(ctx, &f, func(stored *storedFile) error {
		stored.toIndexes(positions)
		return stored.fetch(ctx, positions, keyOf, into)
	})
}

// fetch is Fetch for row indexes, which may repeat.
func (s *storedFile) fetch(ctx context.Context, indexes []uint32, keyOf func(dst []byte, i int) []byte, into *spill.Sorter) error {
	if indexes[len(indexes)-1] >= s.starts[s.NumRowGroups()] {
		return BlobError(&s.blob, errors.New("it lacks a row that the index leads to"))
	}
	return base.Parallel(ctx, s.NumRowGroups(), runtime.GOMAXPROCS(0), func(ctx context.Context, group int) error {
		first, _ := slices.BinarySearch(indexes, s.starts[group])
		end, _ := slices.BinarySearch(indexes, s.starts[group+1])
		if first == end {
			return nil
		}
		kept := s.keptGroup(roaring.BitmapOf(indexes[first:end]...), group)
		return s.withinBudget(ctx, kept.RowGroup, func() error { return kept.fetch(indexes[:end], first, keyOf, into) })
	})
}

// fetch fetches the rows at indexes[next:], which are the kept rows of the group.
func (g *keptGroup) fetch(indexes []uint32, next int, keyOf func(dst []byte, i int) []byte, into *spill.Sorter) error {
	rows, err := g.newReader(into.Dir)
	if err != nil {
		return err
	}
	defer rows.scanner.Close()
	var picker batch.Picker
	var records spill.Buffer
	var key, cells []byte
	for {
		b, err := rows.next()
		if b == nil {
			return cmp.Or(err, into.AddBuffer(&records))
		}
		picker.Index(b)
		for row := range b.Rows {
			cells = picker.AppendRow(cells[:0], g.shown.Columns, row)
			for index := indexes[next]; next < len(indexes) && indexes[next] == index; next++ {
				key = keyOf(key[:0], next)
				records.Add(key, cells)
			}
		}
		if into.IsFull(&records) {
			if err := into.AddBuffer(&records); err != nil {
				return err
			}
		}
	}
}
