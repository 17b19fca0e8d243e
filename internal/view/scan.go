package view

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/extsort"
	"lakefs-mount/parquetio"
)

// Scan calls visit with the part's rows in order, in batches that are valid during the call.
func (p *Part) Scan(ctx context.Context, visit func(*batch.Batch) error) error {
	const batchRows = 8192
	switch {
	case len(p.rows) == 0:
		return nil
	case p.isPack():
		return p.scanPack(ctx, os.TempDir(), batchRows, visit)
	}
	added, stamps := p.shape.Layout.NewBatch(), p.shape.stamps.values(&p.rows[0])
	added.Columns = added.Columns[len(p.shape.stored.Leaves):]
	return p.withRows(ctx, func(src *source, indexes *roaring.Bitmap) error {
		wanted, picker := indexes.Iterator(), src.newRowPicker()
		for kept := range src.shares(indexes) {
			var rows []int32
			start := kept.start
			err := kept.Scan(os.TempDir(), func(b *batch.Batch) error {
				for rows = rows[:0]; wanted.HasNext() && wanted.PeekNext()-start < uint32(b.Rows); {
					rows = append(rows, int32(wanted.Next()-start))
				}
				if start += uint32(b.Rows); len(rows) == 0 {
					return ctx.Err()
				}
				out, err := picker.pick(b, rows)
				if err != nil {
					return err
				}
				added.Reset()
				addStamps(added, stamps, len(rows))
				out.Columns = append(out.Columns, added.Columns...)
				return visit(out)
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// addStamps fills in the last columns of some rows.
func addStamps(b *batch.Batch, values [][]byte, rows int) {
	for i, value := range values {
		column := &b.Columns[len(b.Columns)-len(values)+i]
		for range rows {
			column.AppendEntry(0, 0)
			column.AppendValue(value)
		}
	}
}

// HasNull reports whether a scalar column of a file has a null, other than at some positions.
func (s *Shape) HasNull(ctx context.Context, f File, column int, except *roaring.Bitmap) (found bool, err error) {
	err = s.withSource(ctx, &f, func(src *source) (err error) {
		leaf, index, skipped := s.stored.Columns[column].First, uint32(0), src.indexesOf(except)
		if src.isAdded(leaf) {
			found = !src.without(except).IsEmpty()
			return nil
		}
		for group := 0; group < src.Groups() && !found && err == nil; group++ {
			err = src.Group(group).Pages(src.plan[leaf].Source, func(page *batch.Column) error {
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
func (s *Shape) Fetch(ctx context.Context, f File, positions []uint32, keyOf func(dst []byte, i int) []byte, into *extsort.Sorter) error {
	return s.withSource(ctx, &f, func(src *source) error {
		src.toIndexes(positions)
		return src.fetch(ctx, positions, keyOf, into)
	})
}

// fetch takes indexes, which may repeat.
func (s *source) fetch(ctx context.Context, indexes []uint32, keyOf func(dst []byte, i int) []byte, into *extsort.Sorter) error {
	if indexes[len(indexes)-1] >= s.starts[s.Groups()] {
		return s.blob.Fault(errors.New("it lacks a row that the index leads to"))
	}
	fetching, ctx := errgroup.WithContext(ctx)
	fetching.SetLimit(runtime.GOMAXPROCS(0))
	for group, first := 0, 0; first < len(indexes); group++ {
		end := sort.Search(len(indexes), func(i int) bool { return indexes[i] >= s.starts[group+1] })
		f := fetcher{indexes: indexes[:end], next: first, start: s.starts[group], keyOf: keyOf, into: into}
		if first < end {
			g := s.Group(group)
			fetching.Go(func() error { return s.withinBudget(ctx, g, func() error { return f.fetch(g, &s.mapping) }) })
		}
		first = end
	}
	return fetching.Wait()
}

// fetcher takes rows from one row group.
type fetcher struct {
	indexes []uint32
	next    int    // in indexes
	start   uint32 // the index of the next batch
	keyOf   func(dst []byte, i int) []byte
	into    *extsort.Sorter
}

func (f *fetcher) fetch(g *parquetio.Group, m *mapping) error {
	done, mapper, asStored := errors.New("done"), m.newRowPicker(), m.isIdentity()
	var picker batch.Picker
	var records extsort.Buffer
	var key, cells []byte
	var rows []int32
	err := g.Scan(f.into.Dir, func(b *batch.Batch) (err error) {
		first := f.start
		f.start, rows = f.start+uint32(b.Rows), rows[:0]
		for i := f.next; i < len(f.indexes) && f.indexes[i] < f.start; i++ {
			rows = append(rows, int32(f.indexes[i]-first))
		}
		if len(rows) == 0 {
			return nil
		}
		if !asStored {
			if b, err = mapper.pick(b, rows); err != nil {
				return err
			}
			for i := range rows {
				rows[i] = int32(i)
			}
		}
		picker.Index(b)
		for _, row := range rows {
			key, cells = f.keyOf(key[:0], f.next), picker.AppendRow(cells[:0], m.shown.Columns, int(row))
			records.Add(key, cells)
			f.next++
		}
		switch {
		case f.next == len(f.indexes):
			return done
		case f.into.Fills(&records):
			return f.into.Take(&records)
		}
		return nil
	})
	if errors.Is(err, done) {
		return f.into.Take(&records)
	}
	return err
}
