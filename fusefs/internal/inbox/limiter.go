package inbox

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// commitLimiter bounds the commits that run at once, so that the mount's memory does not grow with the number of writers. Small
// commits do not wait for large ones. One table gets at most half of the slots, so a table that is stuck cannot block the others.
type commitLimiter struct {
	pools sync.Map // of *semaphore.Weighted, by pool
}

type pool struct {
	table   string // empty for the pool that all tables share
	isLarge bool
}

func (l *commitLimiter) pool(key pool, size int64) *semaphore.Weighted {
	slots, _ := l.pools.LoadOrStore(key, semaphore.NewWeighted(size))
	return slots.(*semaphore.Weighted)
}

func (l *commitLimiter) enter(ctx context.Context, table string, inputBytes int64) (leave func(), err error) {
	const largeBytes, smallSlots, largeSlots = 4 << 20, 8, 2
	isLarge, size := inputBytes > largeBytes, int64(smallSlots)
	if isLarge {
		size = largeSlots
	}
	own, all := l.pool(pool{table, isLarge}, size/2), l.pool(pool{"", isLarge}, size)
	if err := own.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := all.Acquire(ctx, 1); err != nil {
		own.Release(1)
		return nil, err
	}
	return func() { all.Release(1); own.Release(1) }, nil
}
