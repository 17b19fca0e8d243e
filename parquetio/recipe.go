package parquetio

import (
	"cmp"
	"runtime"

	"golang.org/x/sync/errgroup"

	"lakefs-mount/internal/column/batch"
)

// ChunkSpec says how to make a chunk from one leaf of a stored or foreign file.
type ChunkSpec struct {
	Source int
	Leaf   *batch.Leaf // of the result
	// Convert turns entries of the source into entries of Leaf, or is nil if they are the same.
	// It gets a page's levels without their values if those are in a dictionary, or not needed.
	Convert func(*batch.Column) (batch.Column, error)
	// LevelsOnly means that the result needs none of the source's values.
	LevelsOnly bool
	// MakesNulls means that Convert turns some values into nulls, so it always gets them with their levels.
	MakesNulls bool
}

// Rewrite returns a chunk for each recipe, with the rows in keep, which are ascending ranges, or
// nil for all. It reads only the leaves that it needs, and verifies them. It works a page at a
// time, on a column for each core, and converts each value of a dictionary once. Nothing of the
// other rows is converted or left, in a dictionary or in the statistics.
func (g *RowGroup) Rewrite(recipes []ChunkSpec, keep []batch.Span) ([]*Chunk, error) {
	byColumn := make([][]int, len(g.file.layout.Columns)) // the leaves of one column check each other
	for i, recipe := range recipes {
		column := g.file.layout.Leaves[recipe.Source].Column
		byColumn[column] = append(byColumn[column], i)
	}
	chunks := make([]*Chunk, len(recipes))
	failures := make([]error, len(recipes))
	var columns errgroup.Group
	columns.SetLimit(g.parallelColumns())
	for _, members := range byColumn {
		columns.Go(func() error {
			for _, i := range members {
				chunks[i], failures[i] = g.make(&recipes[i], keep)
			}
			return nil
		})
	}
	_ = columns.Wait()
	return chunks, cmp.Or(failures...) // the same error on any number of cores
}

func (g *RowGroup) make(recipe *ChunkSpec, keep []batch.Span) (*Chunk, error) {
	if keep == nil && recipe.Convert == nil && g.CanLink(recipe.Source) {
		data, err := g.read(recipe.Source)
		if err == nil && g.file.foreign {
			err = g.decodeAll(recipe.Source)
		}
		return &Chunk{data: data, meta: g.detachedMeta(recipe.Source)}, err
	}
	r := g.newPageReader(recipe.Source).only(keep)
	if err := r.readWhole(); err != nil {
		return nil, err
	}
	return selectRows(r, recipe, false)
}

// parallelColumns allows for a chunk that is all one page.
func (g *RowGroup) parallelColumns() int {
	const pagesBytes = 96 << 20
	largest := int64(1)
	for leaf := range g.shapes {
		_, decoded := g.Size(leaf)
		largest = max(largest, decoded)
	}
	return int(max(1, min(pagesBytes/largest, int64(runtime.GOMAXPROCS(0)))))
}
