package base

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Parallel calls do for each number from 0 to n-1, at most limit at a time, and returns the first error.
// After an error, or once ctx has ended, it cancels the running calls and starts no more.
func Parallel(ctx context.Context, n, limit int, do func(ctx context.Context, i int) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(limit)
	for i := range n {
		calls.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, i)
		})
	}
	return calls.Wait()
}

// spreading counts the goroutines that work in any call of Spread.
var spreading atomic.Int32

// Spread calls do for each number from 0 to n-1, on the calling goroutine and on up to mostHelpers others. It uses only the cores
// that the other calls of Spread leave idle, so a job that runs alone is faster, and many jobs take no more memory. It returns the
// error of the lowest number, and starts no more calls after an error.
func Spread(n, mostHelpers int, do func(i int) error) error {
	var next atomic.Int64
	failures := make([]error, n)
	work := func() {
		defer spreading.Add(-1)
		for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
			if failures[i] = do(int(i)); failures[i] != nil {
				next.Store(int64(n))
			}
		}
	}
	var helpers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0)-int(spreading.Add(1)), n-1, mostHelpers) {
		spreading.Add(1)
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	return cmp.Or(failures...)
}
