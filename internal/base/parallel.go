package base

import (
	"context"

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
