package view

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
)

// PickedRows reads chosen rows of a relation, ahead of the caller and on several cores. It must be closed.
type PickedRows struct {
	scan    *Scan
	stop    context.CancelFunc
	readers sync.WaitGroup

	order   sync.Mutex         // makes taking a row group and queueing it one step
	groups  chan chan delivery // a channel for each row group, in the order of the rows
	current chan delivery
}

var errNotStored = errors.New("the stored files have no row at a requested position")

// delivery is a batch or an error.
type delivery struct {
	rows *batch.Batch
	err  error
}

// Pick starts to read all columns of the rows at some positions, which are given by the number of their file.
func (r Relation) Pick(ctx context.Context, positions map[int]*roaring.Bitmap) *PickedRows {
	const mostReaders = 4 // each may hold a row group's pages
	readers := min(runtime.GOMAXPROCS(0), mostReaders)
	ctx, stop := context.WithCancel(ctx)
	p := &PickedRows{scan: r.ScanAll(ctx).Only(positions), stop: stop, groups: make(chan chan delivery, readers)}
	for range readers {
		p.readers.Go(p.read)
	}
	return p
}

// Row reads the row with an id.
func (r Relation) Row(ctx context.Context, id RowID) (*batch.Batch, error) {
	picked := r.Pick(ctx, map[int]*roaring.Bitmap{id.File(): roaring.BitmapOf(id.Position())})
	defer picked.Close()
	return picked.Next()
}

// Close stops the readers, and waits for them.
func (p *PickedRows) Close() {
	p.stop()
	p.readers.Wait()
	p.scan.Close()
}

// Next returns more rows, in the order of their ids. The caller knows how many rows it picked, so a call past the end is an error.
func (p *PickedRows) Next() (*batch.Batch, error) {
	for {
		groups := p.groups
		if p.current != nil {
			groups = nil
		}
		select {
		case <-p.scan.ctx.Done():
			return nil, p.scan.ctx.Err()
		case p.current = <-groups:
		case next, isOpen := <-p.current:
			if isOpen {
				return next.rows, next.err
			}
			p.current = nil
		}
	}
}

func (p *PickedRows) read() {
	cursor := p.scan.NewCursor()
	defer cursor.Close()
	for {
		deliveries := make(chan delivery, 1)
		p.order.Lock()
		hasTask, err := cursor.takeTask()
		send(p.scan.ctx, p.groups, deliveries)
		p.order.Unlock()
		if hasTask {
			err = p.readTask(cursor, deliveries)
		}
		if !hasTask || err != nil {
			send(p.scan.ctx, deliveries, delivery{err: cmp.Or(err, errNotStored)})
			return
		}
		close(deliveries)
	}
}

// readTask reads one row group. It gathers sparse rows into larger batches, so that it seldom has to wait until an earlier row group is consumed.
func (p *PickedRows) readTask(cursor *Cursor, deliveries chan delivery) error {
	const gatheredBytes = 1 << 20
	gathered, size := p.scan.Layout.NewBatch(), 0
	if err := cursor.startTask(); err != nil {
		return err
	}
	for {
		b, err := cursor.nextOfTask()
		if err != nil {
			return err
		}
		if b != nil {
			gathered.Append(b)
			size += b.Bytes()
		}
		if gathered.Rows > 0 && (b == nil || size >= gatheredBytes) {
			send(p.scan.ctx, deliveries, delivery{rows: gathered})
			gathered, size = p.scan.Layout.NewBatch(), 0
		}
		if b == nil || p.scan.ctx.Err() != nil {
			return p.scan.ctx.Err()
		}
	}
}

func send[T any](ctx context.Context, to chan T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}
