package postgres

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta/kv"
)

// session is a connection that holds advisory locks, including the lock of its own random
// number. It sends a heartbeat, since the server ends idle connections.
type session struct {
	store  *Store
	number int64

	mutex sync.Mutex
	conn  *pgxpool.Conn // nil once it has ended or been lost
	beat  *time.Timer
}

var errLost = errors.New("the connection was lost")

// beatTime is the interval of the heartbeat. It also bounds how long a lost session goes unnoticed.
func (s *Store) beatTime() time.Duration { return min(s.timeout/4, time.Second) }

// newSession opens a session and takes its locks. If the session is lost later, it calls lost in a new goroutine.
func (s *Store) newSession(ctx context.Context, lock func(batch *pgx.Batch, number int64), lost func(*session)) (h *session, err error) {
	h = &session{store: s}
	conn, err := s.start(ctx, s.holders, func(batch *pgx.Batch) {
		h.number = rand.Int64()
		batch.Queue("SELECT pg_advisory_lock($1)", h.number)
		lock(batch, h.number)
	})
	if err != nil {
		return nil, err
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.conn, h.beat = conn, time.AfterFunc(s.beatTime(), func() {
		if h.exchange(context.Background(), func(batch *pgx.Batch) { batch.Queue("SELECT") }) != nil {
			lost(h)
		}
	})
	return h, nil
}

// exchange sends a batch. It gives the session up after any error that leaves unclear which locks the connection holds.
func (h *session) exchange(ctx context.Context, build func(*pgx.Batch)) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.conn == nil {
		return errLost
	}
	err := h.store.exchange(ctx, h.conn, build)
	if err == nil || isStatementError(err) {
		h.beat.Reset(h.store.beatTime())
	} else {
		discard(h.conn)
		h.conn = nil
		h.beat.Reset(0)
	}
	return err
}

func (h *session) end() {
	err := h.exchange(storage.CleanupContext(context.Background()), func(batch *pgx.Batch) { batch.Queue("SELECT pg_advisory_unlock_all()") })
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.beat.Stop(); h.conn == nil {
		return
	} else if err != nil {
		discard(h.conn)
	} else {
		h.conn.Release()
	}
	h.conn = nil
}

// Lock implements kv.Store. The server grants a lock in the order of the requests, but a purge may shuffle that order.
// The locks of one call share a connection.
func (s *Store) Lock(ctx context.Context, names ...string) (unlock func(), err error) {
	return s.lock(ctx, "SELECT pg_advisory_lock($1)", names...)
}

// SharedLock implements kv.Store.
func (s *Store) SharedLock(ctx context.Context, name string) (unlock func(), err error) {
	return s.lock(ctx, "SELECT pg_advisory_lock_shared($1)", name)
}

// lock waits for a lock, and starts over whenever a Scrub is waiting. A statement holds a snapshot while it waits for
// its lock. The Scrub would wait for that snapshot, perhaps while its own process holds the lock.
func (s *Store) lock(ctx context.Context, statement string, names ...string) (unlock func(), err error) {
	ctx = base.WaitNoticeOnce(ctx)
	for {
		attempt, cancel := s.untilScrub(ctx)
		h, err := s.newSession(attempt, func(batch *pgx.Batch, _ int64) {
			for _, name := range names {
				batch.Queue(statement, s.lockOf(name))
			}
			s.afterUpdates(batch) // the last holder may have passed its fence just before it lost the lock
		}, func(*session) {})
		cancel(nil)
		if err == nil {
			lower := kv.RaiseFence(ctx, s, h.number)
			return func() {
				lower()
				h.end()
			}, nil
		} else if !errors.Is(err, context.Canceled) || !errors.Is(context.Cause(attempt), errScrubWaits) || ctx.Err() != nil {
			return nil, err
		}
	}
}

// ForgetLock implements kv.Store. A free advisory lock takes no space.
func (*Store) ForgetLock(string) {}

// ConnectAhead starts to make a connection for a lock or a lease that will soon be taken, unless the
// process has one. Connecting takes half a dozen round trips, which the first transactions can hide.
func (s *Store) ConnectAhead() {
	if s.holders.Stat().TotalConns() > 0 {
		return
	}
	done := make(chan struct{})
	if !s.connecting.CompareAndSwap(nil, &done) {
		return
	}
	go func() {
		defer close(done)
		defer s.connecting.Store(nil)
		ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
		defer cancel()
		if conn, err := s.holders.Acquire(ctx); err == nil { // whoever needs the connection reports an error
			conn.Release()
		}
	}()
}
