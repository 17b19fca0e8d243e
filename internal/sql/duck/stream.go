//go:build cgo

package duck

import (
	"context"
	"slices"

	"lakefs-mount/internal/column/batch"
)

// stream adapts a Table's Feed, which pushes batches, to DuckDB's threads, which pull them. iter.Pull cannot do
// this, because its coroutine must always resume on the same locked thread.
type stream struct {
	wanted  chan struct{}
	batches chan *batch.Batch
	stop    context.CancelFunc
	err     error // set before batches is closed
}

func (e *engine) startStream(table *Table, columns []int) *stream {
	unused := make([]bool, len(table.Layout.Columns))
	for column := range unused {
		unused[column] = !slices.Contains(columns, column)
	}
	ctx, stop := context.WithCancel(e.ctx)
	s := &stream{wanted: make(chan struct{}, 1), batches: make(chan *batch.Batch), stop: stop}
	wait := func() error {
		select {
		case <-s.wanted:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	go func() {
		defer close(s.batches)
		if s.err = wait(); s.err == nil {
			s.err = table.Feed(ctx, unused, func(b *batch.Batch) error {
				s.batches <- b
				return wait() // the batch is in use until the next is wanted
			})
		}
	}()
	return s
}

// Next returns the next batch, or nil at the end.
func (s *stream) Next() (*batch.Batch, error) {
	select {
	case s.wanted <- struct{}{}:
	default: // the feed has ended
	}
	if b := <-s.batches; b != nil {
		return b, nil
	}
	return nil, s.err
}

func (s *stream) Close() {
	s.stop()
	<-s.batches
}
