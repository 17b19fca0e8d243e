package postgres

import (
	"context"
	"sync"
	"time"

	"lakefs-mount/internal/storage"
)

// recentTime is the greatest age of the answer behind RecentRevision, counted from when it was asked for.
const recentTime = 250 * time.Millisecond

// recentRevision is the last revision that the server has told this process.
type recentRevision struct {
	mutex     sync.Mutex
	id        int64
	asked     time.Time
	isAsking  bool
	committed time.Time // when this process last committed an update
}

func (r *recentRevision) note(id int64, asked time.Time) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if asked.After(r.asked) {
		r.id, r.asked = id, asked
	}
}

func (r *recentRevision) noteCommit() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.committed = time.Now()
}

// Revision implements kv.Store. It returns the newest update's random id, since a restored database repeats its revision numbers.
func (s *Store) Revision(ctx context.Context) (uint64, error) {
	asked := time.Now()
	id, err := askValue[int64](ctx, s, s.transactions, "SELECT id FROM "+newestUpdate)
	if err == nil {
		s.recent.note(id, asked)
	}
	return uint64(id), err
}

// RecentRevision returns a revision that was current a moment ago. While it is called often, it renews that knowledge
// in the background, and never waits for the server. It shows an update at the latest when AwaitRecentRevisions has returned.
func (s *Store) RecentRevision(ctx context.Context) (uint64, error) {
	r := &s.recent
	r.mutex.Lock()
	id, age := r.id, time.Since(r.asked)
	if recentTime/2 < age && age < recentTime && !r.isAsking {
		r.isAsking = true
		go func() {
			_, _ = s.Revision(storage.CleanupContext(ctx)) // after a failure, the next caller asks for itself
			r.mutex.Lock()
			defer r.mutex.Unlock()
			r.isAsking = false
		}()
	}
	if r.mutex.Unlock(); age < recentTime {
		return uint64(id), nil
	}
	return s.Revision(ctx)
}

// IsRecent reports whether a transaction that began at a time is as current as RecentRevision.
func (*Store) IsRecent(began time.Time) bool { return time.Since(began) < recentTime }

// AwaitRecentRevisions returns once the RecentRevision of every machine shows the updates that this process has made.
// It needs no common clock, as each machine measures only a duration.
func (s *Store) AwaitRecentRevisions() {
	s.recent.mutex.Lock()
	committed := s.recent.committed
	s.recent.mutex.Unlock()
	time.Sleep(time.Until(committed.Add(recentTime)))
}
