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
	// keptRowBytes limits the buffer that a column keeps between rows, so that no column holds on to the memory of its largest row.
	keptRowBytes = 1 << 20
)

// Scan calls visit with the group's rows in order, in batches that are valid during the call.
func (g *RowGroup) Scan(scratchDir string, visit func(*batch.Batch) error) error {
	return g.ScanRows(scratchDir, nil, visit)
}

// ScanRows is like Scan, but reads only the rows in keep, which lists ascending ranges, or is nil for all rows.
func (g *RowGroup) ScanRows(scratchDir string, keep []batch.Span, visit func(*batch.Batch) error) error {
	leaves := make([]int, len(g.checkers))
	for leaf := range leaves {
		leaves[leaf] = leaf
	}
	return g.scan(scratchDir, leaves, keep, visit)
}

// ScanLeaves is like Scan, but reads only the given leaves. The batch's other columns are empty.
func (g *RowGroup) ScanLeaves(scratchDir string, leaves []int, visit func(*batch.Batch) error) error {
	return g.scan(scratchDir, leaves, nil, visit)
}

func (g *RowGroup) scan(scratchDir string, leaves []int, keep []batch.Span, visit func(*batch.Batch) error) error {
	s, err := g.NewScanner(scratchDir, leaves, keep)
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

// Scanner reads chosen leaves of a row group, in bounded memory however large the row group is. It holds up to 10 MiB of whole
// chunks, and one page of each leaf. If those pages exceed scanBudgetBytes, it spills them to a temporary file.
type Scanner struct {
	group      *RowGroup
	leaves     []int
	cursors    []rowCursor // one for each of leaves, like tails
	tails      []batch.Column
	budget     scanBudget
	out        batch.Batch
	done, rows int64
}

// NewScanner starts to read the rows in keep, which lists ascending ranges, or is nil for all rows. The caller must Close the scanner.
func (g *RowGroup) NewScanner(scratchDir string, leaves []int, keep []batch.Span) (*Scanner, error) {
	s := &Scanner{
		group: g, leaves: leaves, tails: make([]batch.Column, len(leaves)), out: batch.Batch{Columns: make([]batch.Column, len(g.checkers))},
		budget: scanBudget{share: scanBudgetBytes / max(len(leaves), 1), spill: spill.File{Dir: scratchDir}},
	}
	s.cursors = make([]rowCursor, 0, len(leaves))
	if keep == nil {
		s.rows = g.Rows()
	}
	for _, span := range keep {
		s.rows += int64(span.End - span.Start)
	}
	room := int64(scanBudgetBytes / 4) // for chunks held whole, which need no second read after they are verified
	for _, leaf := range leaves {
		of, r := &g.file.layout.Leaves[leaf], g.newPageReader(leaf).only(keep)
		if r.variants != nil {
			r.variants.scratchDir = scratchDir
		} else if g.Rows() > 0 && r.left() <= room {
			room -= r.left()
			if err := r.readChunk(); err != nil {
				return nil, err
			}
		}
		s.cursors = append(s.cursors, rowCursor{leaf: of, open: of.NewColumn(), pages: s.budget.newPages(r)})
	}
	return s, nil
}

// Close frees the last batch and the temporary file.
func (s *Scanner) Close() {
	for i := range s.cursors {
		s.cursors[i].pages.close()
	}
	s.budget.spill.Close()
}

// Next returns the next batch, or nil at the end. The batch is valid until the next call. Leaves that were not chosen are empty.
func (s *Scanner) Next() (*batch.Batch, error) {
	// An oversized row always starts a batch, so only the first row needs measuring.
	out, firstRowBytes := &s.out, 0
	out.Rows = scanRows // not capped by s.rows, so that surplus rows in a chunk are detected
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
	// A small dictionary page can expand to gigabytes of strings.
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

// rowCursor turns the pages of a leaf into sequences of whole rows.
type rowCursor struct {
	leaf  *batch.Leaf
	pages budgetedPages
	ready batch.Column
	rows  int // the number of rows in ready

	// The last row of a repeated leaf's page is open until the next page shows whether the row continues.
	pending batch.Column // the rest of the current page
	open    batch.Column
	closed  bool // open holds a whole row that was handed out
	ended   bool
}

// refill makes more rows ready if there are none. rows stays zero only at the end of the chunk.
func (c *rowCursor) refill() error {
	for c.rows == 0 && !c.ended {
		if c.closed {
			if c.open.Reset(); cap(c.open.Def)+cap(c.open.Data) > keptRowBytes {
				c.open = c.leaf.NewColumn()
			}
			c.closed = false
		}
		if len(c.pending.Def) > 0 {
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
			c.pending = *page
		default:
			c.ready, c.rows = *page, page.Rows()
		}
	}
	return nil
}

// takeRows makes the open row ready if pending completes it. With no open row, it makes the whole rows of pending ready.
func (c *rowCursor) takeRows() {
	var piece batch.Column
	switch whole := c.pending.Rows() - 1; {
	case len(c.open.Def) > 0:
		piece, c.pending = c.pending.Cut(0)
	case whole > 0:
		c.ready, c.pending = c.pending.Cut(whole)
		c.rows = whole
		return
	default:
		piece, c.pending = c.pending, batch.Column{}
	}
	c.open.Append(&piece)
	if bytes.HasPrefix(c.pending.Rep, []byte{0}) {
		c.ready, c.rows, c.closed = c.open, 1, true
	}
}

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
