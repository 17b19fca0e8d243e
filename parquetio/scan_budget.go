package parquetio

import (
	"errors"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
)

// scanBudgetBytes is the memory for the pages that a scan holds. Tests lower it.
var scanBudgetBytes = 40 << 20

// scanBudget is shared by the columns of one scan.
type scanBudget struct {
	held, share int
	spill       spill.File
}

// budgetedPages reads a leaf within a scanBudget. When the budget is used up and this leaf holds more than its share, the rest
// of the leaf is decoded to disk at once, and then read back in small pieces.
type budgetedPages struct {
	budget *scanBudget
	reader *pageReader // nil once spilled
	held   int

	extents []spill.Extent
	piece   []batch.Column // always one column; spill.File.Get takes a slice
	memory  []byte
}

// newPages wraps a reader. It makes the reader's slices small enough that they alone cause no spilling, however many columns there are.
func (b *scanBudget) newPages(r *pageReader) budgetedPages {
	const entryBytes, fewestEntries = 32, 64
	r.decoder.maxEntries = min(max(b.share/entryBytes, fewestEntries), sliceEntries)
	return budgetedPages{budget: b, reader: r}
}

func (p *budgetedPages) next() (*batch.Column, error) {
	if p.reader != nil {
		slice, err := p.reader.nextColumn()
		p.hold(p.reader.memory())
		if err != nil || p.budget.held <= scanBudgetBytes || p.held <= p.budget.share {
			return slice, err
		}
		if err := p.spillFrom(slice); err != nil {
			return nil, err
		}
	}
	if len(p.extents) == 0 {
		return nil, errChunkEnd
	}
	if cap(p.memory) > keptRowBytes {
		p.memory = nil
	}
	extent := p.extents[0]
	p.extents = p.extents[1:]
	return &p.piece[0], p.budget.spill.Get(extent, &p.memory, p.piece)
}

func (p *budgetedPages) close() {
	if p.reader != nil {
		p.reader.close()
		p.reader = nil
	}
}

func (p *budgetedPages) hold(bytes int) {
	p.budget.held += bytes - p.held
	p.held = bytes
}

func (p *budgetedPages) spillFrom(slice *batch.Column) (err error) {
	const maxPieceBytes = 256 << 10
	for ; err == nil; slice, err = p.reader.nextColumn() {
		for piece := range slice.Pieces(sliceEntries, min(p.budget.share, maxPieceBytes)) {
			extent, err := p.budget.spill.Put(*piece)
			if err != nil {
				return err
			}
			p.extents = append(p.extents, extent)
		}
	}
	if !errors.Is(err, errChunkEnd) {
		return err
	}
	p.piece = []batch.Column{p.reader.decoder.leaf.NewColumn()}
	p.close()
	p.hold(0)
	return nil
}
