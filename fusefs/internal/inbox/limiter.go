package inbox

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// commitLimiter keeps the mount's memory from growing with the number of writers. Small commits do not wait
// for large ones, and a table gets half of the slots at most, so that one which is stuck stops no other.
type commitLimiter struct {
	mutex sync.Mutex
	pools map[pool]*semaphore.Weighted
}

type pool struct {
	table   string // empty for all
	isLarge bool
}

func (s *commitLimiter) pool(key pool, size int64) *semaphore.Weighted {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.pools[key] == nil {
		s.pools[key] = semaphore.NewWeighted(size)
	}
	return s.pools[key]
}

func (s *commitLimiter) enter(ctx context.Context, table string, inputBytes int64) (leave func(), err error) {
	const largeBytes, smallSlots, largeSlots = 4 << 20, 8, 2
	isLarge, size := inputBytes > largeBytes, int64(smallSlots)
	if isLarge {
		size = largeSlots
	}
	own, all := s.pool(pool{table, isLarge}, size/2), s.pool(pool{"", isLarge}, size)
	if err := own.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := all.Acquire(ctx, 1); err != nil {
		own.Release(1)
		return nil, err
	}
	return func() { all.Release(1); own.Release(1) }, nil
}
