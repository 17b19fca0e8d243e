package parquetio

import (
	"bytes"
	"errors"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/spill"
)

const (
	scanRows  = 8192
	scanBytes = 8 << 20
	// keptRowBytes keeps each column from holding on to the memory of its largest row.
	keptRowBytes = 1 << 20
)

// Scan calls visit with the group's rows in order, in batches that are valid
// during the call. Its memory is bounded however large the group: it holds a page
// of each column, and if those are too many or too large, uses a file in scratchDir.
func (g *Group) Scan(scratchDir string, visit func(*batch.Batch) error) error {
	cursors := make([]rowCursor, len(g.shapes))
	budget := &scanBudget{share: scanBudgetBytes / len(cursors), spill: spill.File{Dir: scratchDir}}
	defer budget.spill.Close()
	for leaf := range cursors {
		if err := g.verify(leaf); err != nil {
			return err
		}
		cursors[leaf] = rowCursor{
			leaf: &g.file.layout.Leaves[leaf], open: g.file.layout.Leaves[leaf].NewColumn(),
			pages: budget.pages(g.newPageReader(leaf)),
		}
	}
	out := batch.Batch{Columns: make([]batch.Column, len(cursors))}
	tails := make([]batch.Column, len(cursors))
	for done := int64(0); ; done += int64(out.Rows) {
		// A row that is too large cannot share a batch, so it comes first in one.
		firstRowBytes := 0
		out.Rows = scanRows
		for i := range cursors {
			if err := cursors[i].refill(); err != nil {
				return err
			}
			first, _ := cursors[i].ready.Cut(1)
			if firstRowBytes += first.Bytes(); firstRowBytes > maxRowBytes && !g.file.stored {
				return g.rowTooLarge(done)
			}
			out.Rows = min(out.Rows, cursors[i].rows)
		}
		if out.Rows == 0 {
			return nil
		}
		// A small dictionary page can stand for gigabytes of strings.
		for ; ; out.Rows = (out.Rows + 3) / 4 {
			for i := range cursors {
				out.Columns[i], tails[i] = cursors[i].ready.Cut(out.Rows)
			}
			if out.Rows == 1 || out.Bytes() <= scanBytes {
				break
			}
		}
		for i := range cursors {
			cursors[i].ready, cursors[i].rows = tails[i], cursors[i].rows-out.Rows
		}
		if err := visit(&out); err != nil {
			return err
		}
	}
}

// rowCursor turns the pages of a leaf into runs of whole rows.
type rowCursor struct {
	leaf  *batch.Leaf
	pages budgetedPages
	ready batch.Column
	rows  int // in ready

	// The last row of a repeated leaf's page is open until the next page shows whether it goes on.
	unjoined batch.Column // the rest of the current page
	open     batch.Column
	closed   bool // open holds a whole row that was handed out
	ended    bool
}

// refill leaves rows at zero only at the end of the chunk.
func (c *rowCursor) refill() error {
	for c.rows == 0 && !c.ended {
		if c.closed {
			if c.open.Reset(); cap(c.open.Def)+cap(c.open.Data) > keptRowBytes {
				c.open = c.leaf.NewColumn()
			}
			c.closed = false
		}
		if len(c.unjoined.Def) > 0 {
			c.takeRows()
			continue
		}
		page, err := c.pages.next()
		switch {
		case errors.Is(err, errChunkEnd):
			c.ended, c.ready, c.rows = true, c.open, c.open.Rows()
		case err != nil:
			return err
		case page.Repeated:
			c.unjoined = *page
		default:
			c.ready, c.rows = *page, page.Rows()
		}
	}
	return nil
}

// takeRows hands out the open row if unjoined ends it, or else the whole rows of unjoined.
func (c *rowCursor) takeRows() {
	var part batch.Column
	switch whole := c.unjoined.Rows() - 1; {
	case len(c.open.Def) > 0:
		part, c.unjoined = c.unjoined.Cut(0)
	case whole > 0:
		c.ready, c.unjoined = c.unjoined.Cut(whole)
		c.rows = whole
		return
	default:
		part, c.unjoined = c.unjoined, batch.Column{}
	}
	c.open.Append(&part)
	if bytes.HasPrefix(c.unjoined.Rep, []byte{0}) {
		c.ready, c.rows, c.closed = c.open, 1, true
	}
}
