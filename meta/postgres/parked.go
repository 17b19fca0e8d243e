package postgres

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"lakefs-mount/internal/storage"
)

// parkTime is how long the rollback of a finished View waits for a batch to travel with.
const parkTime = 20 * time.Millisecond

// parking holds the connections whose View has ended, but is not rolled back yet. A View has nothing to
// commit, so its caller need not wait for the rollback, and the next transaction can send it with its first batch.
type parking struct {
	mutex sync.Mutex
	conns map[*pgxpool.Conn]*time.Timer
	freed chan struct{} // closed once the last connection whose time was up is back in the pool
	// waiting counts the callers that have found no parked connection, and queue at the pool.
	waiting atomic.Int32
}

// park parks a View's connection, unless somebody queues at the pool. A busy process would
// otherwise hand its connections from one View to the next, until those in the queue time out.
func (s *Store) park(conn *pgxpool.Conn) {
	p := &s.parked
	if p.waiting.Load() > 0 {
		go s.rollBack(context.Background(), conn)
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.conns[conn] = time.AfterFunc(parkTime, func() {
		p.mutex.Lock()
		_, isParked := p.conns[conn]
		if !isParked {
			p.mutex.Unlock()
			return
		}
		delete(p.conns, conn)
		p.freed = make(chan struct{})
		defer close(p.freed)
		p.mutex.Unlock()
		s.rollBack(context.Background(), conn)
	})
}

// unpark returns a parked connection, or nil.
func (s *Store) unpark() *pgxpool.Conn {
	p := &s.parked
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for conn, timer := range p.conns {
		timer.Stop()
		delete(p.conns, conn)
		return conn
	}
	return nil
}

// awaitRollback waits for a parked connection that is being rolled back, unless another is idle. A new connection would take several round trips.
func (s *Store) awaitRollback() {
	s.parked.mutex.Lock()
	freed := s.parked.freed
	s.parked.mutex.Unlock()
	if freed != nil && s.transactions.Stat().IdleConns() == 0 {
		<-freed
	}
}

// rollBack ends a connection's transaction, and releases the connection.
func (s *Store) rollBack(ctx context.Context, conn *pgxpool.Conn) {
	_ = s.exchange(storage.CleanupContext(ctx), conn, func(batch *pgx.Batch) { batch.Queue("ROLLBACK") })
	conn.Release() // this closes a connection that is broken, or still in a transaction
}
