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

// PickedRows is chosen rows of a relation, which are read ahead on several cores. It ends with Close.
type PickedRows struct {
	scan    *Scan
	stop    context.CancelFunc
	readers sync.WaitGroup

	order   sync.Mutex         // makes taking a row group and queueing it one step
	groups  chan chan delivery // in the order of their rows
	current chan delivery
}

var errNotStored = errors.New("a row that is asked for by its position is not among the stored ones")

// delivery has rows or an error.
type delivery struct {
	rows *batch.Batch
	err  error
}

// Pick starts to read whole rows, given their positions by part.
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

// Row reads the one at a place.
func (r Relation) Row(ctx context.Context, place RowID) (*batch.Batch, error) {
	picked := r.Pick(ctx, map[int]*roaring.Bitmap{place.File(): roaring.BitmapOf(place.Position())})
	defer picked.Close()
	return picked.Next()
}

// Close stops the reading.
func (p *PickedRows) Close() {
	p.stop()
	p.readers.Wait()
	p.scan.Close()
}

// Next returns more rows in the order of their places. The caller knows how many there are, so their end is an error.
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
		parcels := make(chan delivery, 1)
		p.order.Lock()
		hasTask, err := cursor.takeTask()
		send(p.scan.ctx, p.groups, parcels)
		p.order.Unlock()
		if hasTask {
			err = p.readTask(cursor, parcels)
		}
		if !hasTask || err != nil {
			send(p.scan.ctx, parcels, delivery{err: cmp.Or(err, errNotStored)})
			return
		}
		close(parcels)
	}
}

// readTask gathers sparse rows into larger batches, so that it seldom waits for those of an earlier row group to be taken.
func (p *PickedRows) readTask(cursor *Cursor, parcels chan delivery) error {
	const gatheredBytes = 1 << 20
	gathered, size := p.scan.Layout.NewBatch(), 0
	for err := cursor.startTask(); ; {
		var b *batch.Batch
		if err == nil {
			b, err = cursor.nextOfTask()
		}
		if err != nil {
			return err
		}
		if b != nil {
			gathered.Append(b)
			size += b.Bytes()
		}
		if gathered.Rows > 0 && (b == nil || size >= gatheredBytes) {
			send(p.scan.ctx, parcels, delivery{rows: gathered})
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
