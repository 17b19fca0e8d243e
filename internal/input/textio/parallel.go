package textio

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"sync"

	"golang.org/x/sync/semaphore"
)

// errStopped ends the work on a block whose results are no longer wanted.
var errStopped = errors.New("stopped")

type job[Result any] struct {
	results chan Result
	weight  int64
	err     error // set before results is closed
}

// eachBlock runs parse on several blocks concurrently. It passes the yielded results to use in the order of the
// text, and stops at the first error in that order.
func eachBlock[Result any](f *File, progress func(int64), parse func(b *block, yield func(Result) error) error, use func(Result) error) error {
	const maxCores, budgetBytes, resultsAhead = 8, 16 << 20, 2
	blocks, done, err := f.blocks(progress)
	if err != nil {
		return err
	}
	defer done()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(context.Background()) // the caller's context acts through the file's reads
	defer stop()
	budget, queue := semaphore.NewWeighted(budgetBytes), make(chan *job[Result], 2*min(runtime.GOMAXPROCS(0), maxCores))

	running.Go(func() {
		defer close(queue)
		for {
			b, err := blocks.next()
			if b == nil && err == nil {
				return
			}
			j := &job[Result]{results: make(chan Result, resultsAhead), err: err}
			if err != nil {
				close(j.results)
				_ = send(ctx, queue, j) // fails only if an earlier error has stopped the work
				return
			}
			if len(b.text) > budgetBytes { // huge records allocate faster than the collector frees the previous one
				debug.FreeOSMemory()
			}
			if j.weight = int64(min(len(b.text), budgetBytes)); budget.Acquire(ctx, j.weight) != nil || send(ctx, queue, j) != nil {
				return
			}
			running.Go(func() {
				defer close(j.results)
				defer b.release()
				j.err = parse(b, func(result Result) error { return send(ctx, j.results, result) })
			})
			// While a very long record holds the whole budget, the next block is not even read.
			if budget.Acquire(ctx, 1) != nil {
				return
			}
			budget.Release(1)
		}
	})

	for j := range queue {
		for result := range j.results {
			if err := use(result); err != nil {
				return err
			}
		}
		if budget.Release(j.weight); j.err != nil {
			return j.err
		}
	}
	return nil
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return errStopped
	}
}
