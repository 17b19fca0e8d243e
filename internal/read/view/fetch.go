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
	return Relation{Projection: s.projection, Files: []*ServedFile{s}}.ScanAll(ctx).Each(visit)
}

// NullFree returns those of some scalar columns in which a file has no null, apart from the excepted positions. It overwrites columns.
func (p *Projection) NullFree(ctx context.Context, f manifest.File, columns []int, except *roaring.Bitmap) (_ []int, err error) {
	if len(columns) == 0 {
		return nil, nil
	}
	err = p.withStoredFile(ctx, &f, func(stored *storedFile) (err error) {
		skipped, hasRows := stored.indexesOf(except), stored.without(except).count(0, stored.heldRows()) > 0
		for group := 0; group < stored.NumRowGroups() && len(columns) > 0 && err == nil; group++ {
			g := stored.RowGroup(group)
			columns = slices.DeleteFunc(columns, func(column int) (found bool) {
				leaf, index := p.stored.Columns[column].First, stored.starts[group]
				if stored.isAdded(leaf) {
					return hasRows
				}
				err = cmp.Or(err, g.Pages(stored.plan[leaf].Source, func(page *batch.Column) error {
					for i := 0; i < len(page.Def) && !found; i, index = i+1, index+1 {
						found = page.Def[i] < page.MaxDef && !skipped.Contains(index)
					}
					return nil
				}))
				return found
			})
		}
		return err
	})
	return columns, err
}

// Fetch adds the rows at some ascending positions of a file to a sorter, as rows that skip their nulls. It overwrites positions.
// keyOf appends the sort key of the i-th row, and is called from several goroutines.
func (p *Projection) Fetch(ctx context.Context, f manifest.File, positions []uint32, keyOf func(dst []byte, i int) []byte, into *spill.Sorter) error {
	return p.withStoredFile(ctx, &f, func(stored *storedFile) error {
		toIndexes(positions, stored.dropped)
		return stored.fetch(ctx, positions, keyOf, into)
	})
}

// fetch is Fetch for row indexes, which may repeat.
func (s *storedFile) fetch(ctx context.Context, indexes []uint32, keyOf func(dst []byte, i int) []byte, into *spill.Sorter) error {
	if indexes[len(indexes)-1] >= s.heldRows() {
		return BlobError(&s.blob, errors.New("it lacks a row that the index leads to"))
	}
	return base.Parallel(ctx, s.NumRowGroups(), runtime.GOMAXPROCS(0), func(ctx context.Context, group int) error {
		first, _ := slices.BinarySearch(indexes, s.starts[group])
		end, _ := slices.BinarySearch(indexes, s.starts[group+1])
		if first == end {
			return nil
		}
		kept := s.keptGroup(indexSet{listed: roaring.BitmapOf(indexes[first:end]...)}, group)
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
	transposer := batch.Transposer{RowFormat: batch.NewRowFormat(g.shown.NewBatch(), g.shown.Columns)}
	var records spill.Buffer
	var key []byte
	for {
		b, err := rows.next()
		if b == nil {
			return cmp.Or(err, into.AddBuffer(&records))
		}
		for _, cells := range transposer.Rows(b) {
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
