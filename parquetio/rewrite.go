package parquetio

import (
	"cmp"
	"runtime"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/column/batch"
)

// ChunkSpec describes a chunk for Rewrite to make from one leaf of a stored or external file.
type ChunkSpec struct {
	Source int         // the index of the leaf to read
	Leaf   *batch.Leaf // the leaf of the result
	// Convert turns entries of the source into entries of Leaf, and is nil if they need no change. It receives levels without
	// values when the values are in a dictionary or are not needed.
	Convert func(*batch.Column) (batch.Column, error)
	// LevelsOnly means that the result needs none of the source's values.
	LevelsOnly bool
	// MakesNulls means that Convert turns some values into nulls, so it must always receive values together with their levels.
	MakesNulls bool
}

// Rewrite returns a chunk for each spec, with only the rows in keep. keep lists ascending ranges, or is nil for all rows.
// Rewrite reads and verifies only the leaves that it needs, and works on one column per core. The dropped rows are never
// converted, and leave no trace in a dictionary or in the statistics.
func (g *RowGroup) Rewrite(specs []ChunkSpec, keep []batch.Span) ([]*Chunk, error) {
	byColumn := make([][]int, len(g.file.layout.Columns)) // the leaves of a column are checked against each other
	for i, spec := range specs {
		column := g.file.layout.Leaves[spec.Source].Column
		byColumn[column] = append(byColumn[column], i)
	}
	chunks := make([]*Chunk, len(specs))
	failures := make([]error, len(specs))
	var columns errgroup.Group
	columns.SetLimit(g.parallelColumns())
	for _, members := range byColumn {
		columns.Go(func() error {
			for _, i := range members {
				chunks[i], failures[i] = g.rewriteChunk(&specs[i], keep)
			}
			return nil
		})
	}
	_ = columns.Wait()
	return chunks, cmp.Or(failures...) // the same error on any number of cores
}

func (g *RowGroup) rewriteChunk(spec *ChunkSpec, keep []batch.Span) (*Chunk, error) {
	if keep == nil && spec.Convert == nil && g.CanLink(spec.Source) {
		data, err := g.read(spec.Source)
		if err == nil && g.file.external {
			err = g.decodeAll(spec.Source)
		}
		return &Chunk{data: data, meta: g.detachedMeta(spec.Source)}, err
	}
	r := g.newPageReader(spec.Source).only(keep)
	if err := r.readChunk(); err != nil {
		return nil, err
	}
	return rewritePages(r, spec, false)
}

// parallelColumns returns how many columns fit in memory at once, even if each chunk is a single page.
func (g *RowGroup) parallelColumns() int {
	const pagesBytes = 96 << 20
	largest := int64(1)
	for leaf := range g.checkers {
		_, decoded := g.Size(leaf)
		largest = max(largest, decoded)
	}
	return int(max(1, min(pagesBytes/largest, int64(runtime.GOMAXPROCS(0)))))
}
