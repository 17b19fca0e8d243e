package parquetio

import (
	"bytes"
	"errors"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
)

const (
	scanRows  = 8192
	scanBytes = 8 << 20
	// keptRowBytes keeps each column from holding on to the memory of its largest row.
	keptRowBytes = 1 << 20
)

// Scan calls visit with the group's rows in order, in batches that are valid during the call.
func (g *RowGroup) Scan(scratchDir string, visit func(*batch.Batch) error) error {
	leaves := make([]int, len(g.shapes))
	for leaf := range leaves {
		leaves[leaf] = leaf
	}
	return g.ScanLeaves(scratchDir, leaves, visit)
}

// ScanLeaves is Scan for just some leaves. The columns of the others are empty.
func (g *RowGroup) ScanLeaves(scratchDir string, leaves []int, visit func(*batch.Batch) error) error {
	s, err := g.NewScanner(scratchDir, leaves, nil)
	if err != nil {
		return err
	}
	defer s.Close()
	for {
		b, err := s.Next()
		if b == nil {
			return err
		}
		if err := visit(b); err != nil {
			return err
		}
	}
}

// Scanner reads some leaves of a row group. Its memory is bounded however large the group: it
// holds up to 10 MiB of whole chunks and a page of each leaf, and if those pages are too many or too large, uses a scratch file.
type Scanner struct {
	group      *RowGroup
	leaves     []int
	cursors    []rowCursor // in the order of leaves, as is tails
	tails      []batch.Column
	budget     scanBudget
	out        batch.Batch
	done, rows int64
}

// NewScanner starts to read the rows in keep, which are ascending ranges, or nil for all. The scanner ends with Close.
func (g *RowGroup) NewScanner(scratchDir string, leaves []int, keep []batch.Span) (*Scanner, error) {
	s := &Scanner{
		group: g, leaves: leaves, tails: make([]batch.Column, len(leaves)), out: batch.Batch{Columns: make([]batch.Column, len(g.shapes))},
		budget: scanBudget{share: scanBudgetBytes / max(len(leaves), 1), spill: spill.File{Dir: scratchDir}},
	}
	if keep == nil {
		s.rows = g.Rows()
	}
	for _, span := range keep {
		s.rows += int64(span.End - span.Start)
	}
	room := int64(scanBudgetBytes / 4) // for chunks that are read once, and not again after they are verified
	for _, leaf := range leaves {
		of, r := &g.file.layout.Leaves[leaf], g.newPageReader(leaf).only(keep)
		if r.variants != nil {
			r.variants.scratchDir = scratchDir
		} else if g.Rows() > 0 && r.left() <= room {
			room -= r.left()
			if err := r.readWhole(); err != nil {
				return nil, err
			}
		}
		s.cursors = append(s.cursors, rowCursor{leaf: of, open: of.NewColumn(), pages: s.budget.pages(r)})
	}
	return s, nil
}

// Close frees the last rows and the scratch file.
func (s *Scanner) Close() {
	for i := range s.cursors {
		s.cursors[i].pages.close()
	}
	s.budget.spill.Close()
}

// Next returns more rows, which are valid until the next call, or nil. The columns of the other leaves are empty.
func (s *Scanner) Next() (*batch.Batch, error) {
	// A row that is too large cannot share a batch, so it comes first in one.
	out, firstRowBytes := &s.out, 0
	out.Rows = scanRows // reading on to the end of the chunks finds any surplus
	if len(s.cursors) == 0 {
		out.Rows = int(min(scanRows, s.rows-s.done))
	}
	for i := range s.cursors {
		c := &s.cursors[i]
		if err := c.refill(); err != nil {
			return nil, err
		}
		first, _ := c.ready.Cut(1)
		if firstRowBytes += first.Bytes(); firstRowBytes > MaxRowBytes && !s.group.file.stored {
			return nil, s.group.rowTooLarge(s.done)
		}
		out.Rows = min(out.Rows, c.rows)
	}
	if out.Rows == 0 {
		return nil, nil
	}
	// A small dictionary page can stand for gigabytes of strings.
	for ; ; out.Rows = (out.Rows + 3) / 4 {
		for i, leaf := range s.leaves {
			out.Columns[leaf], s.tails[i] = s.cursors[i].ready.Cut(out.Rows)
		}
		if out.Rows == 1 || out.Bytes() <= scanBytes {
			break
		}
	}
	for i := range s.cursors {
		s.cursors[i].ready, s.cursors[i].rows = s.tails[i], s.cursors[i].rows-out.Rows
	}
	s.done += int64(out.Rows)
	return out, nil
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
