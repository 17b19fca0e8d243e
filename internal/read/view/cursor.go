package view

import (
	"os"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
)

// Cursor reads its share of a scan. It is for one goroutine at a time, and ends with Close.
type Cursor struct {
	scan *Scan
	task
	reader        *groupReader
	packed        []*batch.Batch // what is left of a pack
	commitColumns *batch.Batch

	// These turn the indexes of a file that has dropped rows into positions.
	dropped roaring.IntPeekable
	shift   uint32
}

// NewCursor adds a reader to the scan.
func (s *Scan) NewCursor() *Cursor {
	c := &Cursor{scan: s, commitColumns: s.Layout.NewBatch()}
	c.commitColumns.Columns = c.commitColumns.Columns[len(s.shape.stored.Leaves):]
	return c
}

// Close leaves the row group at hand.
func (c *Cursor) Close() {
	c.closeReader()
	c.scan.mutex.Lock()
	defer c.scan.mutex.Unlock()
	c.scan.leave(c.file)
	c.task = task{}
}

func (c *Cursor) closeReader() {
	if c.reader != nil {
		c.reader.close()
		c.reader = nil
	}
}

// Next returns more rows, which are valid until the next call, or nil.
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
	if origins := c.file.commits.lineage; origins == nil {
		addCommitValues(c.commitColumns, c.file.commits.values, b.Rows)
	} else {
		reader := origins.Reader()
		for _, place := range c.AppendRowIDs(nil) {
			addRowCommit(c.commitColumns, reader.At(place.Position()))
		}
	}
	b.Columns = append(b.Columns, c.commitColumns.Columns...)
	return b
}

// readPack holds all its rows, which are at most a row group's worth.
func (c *Cursor) readPack() error {
	return c.pack.scanPack(c.scan.ctx, os.TempDir(), batchRows, func(b *batch.Batch) error {
		c.packed = append(c.packed, c.scan.Layout.NewBatch())
		c.packed[len(c.packed)-1].Append(b)
		return nil
	})
}

func (c *Cursor) startGroup() error {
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

// AppendRowIDs appends those of the last rows from Next. It may be called once for them, and not if they have stamps.
func (c *Cursor) AppendRowIDs(places []RowID) []RowID {
	first := len(places)
	for _, span := range c.reader.taken {
		start := NewRowID(c.file.number, c.kept.start+span.Start+c.shift)
		places = batch.Extend(places, int(span.End-span.Start))
		for i, added := 0, places[len(places)-int(span.End-span.Start):]; i < len(added); i++ {
			added[i] = start + RowID(i)
		}
	}
	if !c.dropped.HasNext() {
		return places
	}
	for i, shift := first, c.shift; i < len(places); i++ {
		for ; c.dropped.HasNext() && c.dropped.PeekNext() <= places[i].Position()+c.shift-shift; c.shift++ {
			c.dropped.Next()
		}
		places[i] += RowID(c.shift - shift)
	}
	return places
}
