package view

import (
	"os"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
)

// Cursor reads the row groups that a scan hands it. It is for one goroutine at a time, and must be closed.
type Cursor struct {
	scan *Scan
	task
	reader        *groupReader
	packed        []*batch.Batch // the unread batches of a pack
	commitColumns *batch.Batch

	// dropped and shift turn row indexes into positions, in a file that was rewritten without some rows.
	dropped roaring.IntPeekable
	shift   uint32
}

// NewCursor adds a reader to the scan.
func (s *Scan) NewCursor() *Cursor {
	c := &Cursor{scan: s, commitColumns: s.Layout.NewBatch()}
	c.commitColumns.Columns = c.commitColumns.Columns[len(s.projection.stored.Leaves):]
	return c
}

// Close releases the current row group.
func (c *Cursor) Close() {
	c.closeReader()
	c.scan.mutex.Lock()
	defer c.scan.mutex.Unlock()
	c.scan.leave(c.file)
	c.task = task{}
}

func (c *Cursor) closeReader() {
	if c.reader != nil {
		c.reader.scanner.Close()
		c.reader = nil
	}
}

// Next returns the next batch, which is valid until the next call. It returns nil at the end.
func (c *Cursor) Next() (*batch.Batch, error) {
	for {
		if b, err := c.nextOfTask(); b != nil || err != nil {
			return b, err
		}
		if hasTask, err := c.takeTask(); !hasTask {
			return nil, err
		}
		if err := c.startTask(); err != nil {
			return nil, err
		}
	}
}

func (c *Cursor) takeTask() (hasTask bool, err error) {
	c.task, err = c.scan.exchange(c.task)
	return c.task != task{}, err
}

func (c *Cursor) startTask() error {
	if c.pack != nil {
		return c.readPack()
	}
	return c.file.explain(c.startGroup())
}

func (c *Cursor) nextOfTask() (b *batch.Batch, err error) {
	if len(c.packed) > 0 {
		b, c.packed = c.packed[0], c.packed[1:]
		return b, nil
	}
	if c.reader == nil {
		return nil, nil
	}
	if b, err = c.reader.next(); b != nil {
		return c.withCommitColumns(b), nil
	}
	c.closeReader()
	return nil, c.file.explain(err)
}

func (c *Cursor) withCommitColumns(b *batch.Batch) *batch.Batch {
	c.commitColumns.Reset()
	if lineage := c.file.commits.lineage; lineage == nil {
		addCommitValues(c.commitColumns, c.file.commits.values, b.Rows)
	} else {
		reader := lineage.Reader()
		for _, id := range c.AppendRowIDs(nil) {
			addRowCommit(c.commitColumns, reader.At(id.Position()))
		}
	}
	b.Columns = append(b.Columns, c.commitColumns.Columns...)
	return b
}

// readPack reads all the rows of a pack into memory. A pack has at most a row group's worth.
func (c *Cursor) readPack() error {
	return c.pack.scanPack(c.scan.ctx, os.TempDir(), batchRows, func(b *batch.Batch) error {
		c.packed = append(c.packed, c.scan.Layout.NewBatch())
		c.packed[len(c.packed)-1].Append(b)
		return nil
	})
}

func (c *Cursor) startGroup() error {
	if err := c.sift(); err != nil || c.kept.rows == 0 {
		return err
	}
	reader, err := c.kept.newReader(os.TempDir())
	if err != nil {
		return err
	}
	c.reader, c.dropped, c.shift = reader, c.file.dropped.Iterator(), 0
	if !c.dropped.HasNext() {
		return nil
	}
	first, err := c.file.heldPositions().Select(c.kept.start)
	c.dropped.AdvanceIfNeeded(first)
	c.shift = first - c.kept.start
	return err
}

// AppendRowIDs appends the ids of the rows that Next last returned. It may be called once for each batch, and not for a pack.
func (c *Cursor) AppendRowIDs(ids []RowID) []RowID {
	first := len(ids)
	for _, span := range c.reader.taken {
		start := NewRowID(c.file.number, c.kept.start+span.Start+c.shift)
		ids = batch.Extend(ids, int(span.End-span.Start))
		for i, added := 0, ids[len(ids)-int(span.End-span.Start):]; i < len(added); i++ {
			added[i] = start + RowID(i)
		}
	}
	if !c.dropped.HasNext() {
		return ids
	}
	for i, shift := first, c.shift; i < len(ids); i++ {
		for ; c.dropped.HasNext() && c.dropped.PeekNext() <= ids[i].Position()+c.shift-shift; c.shift++ {
			c.dropped.Next()
		}
		ids[i] += RowID(c.shift - shift)
	}
	return ids
}
