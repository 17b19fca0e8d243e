package postgres

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

var errSharedBackend = errors.New("a pooler shares its connections between transactions, and a lake's locks need a connection of their own")

// poolerCheck remembers when a pooler last passed probePooler.
type poolerCheck struct {
	mutex  sync.Mutex
	passed time.Time
}

// checkPooler fails unless a new connection has its backend to itself. It must run before
// any SET, which would stay in a backend that other programs use.
func (s *Store) checkPooler(ctx context.Context, conn *pgx.Conn) error {
	const trustFor = 5 * time.Second // the connections of one command share a probe, and a mount notices a change of mode
	if conn.PgConn().PID() == backendOf(conn.PgConn()) {
		return nil // a pooler that moves clients between backends must give out ids of its own, to route cancel requests
	}
	s.pooler.mutex.Lock()
	defer s.pooler.mutex.Unlock()
	if time.Since(s.pooler.passed) > trustFor {
		if err := probePooler(ctx, conn); err != nil {
			return err
		}
		s.pooler.passed = time.Now()
	}
	// A pooler may be set not to reset a backend between clients.
	return conn.PgConn().Exec(ctx, "SELECT pg_advisory_unlock_all(); DEALLOCATE ALL").Close()
}

// probePooler alternates queries between a connection and a second connection. A transaction pooler then
// either moves one of them to another backend, or gives both the same backend.
func probePooler(ctx context.Context, conn *pgx.Conn) error {
	first := conn.PgConn()
	second, err := pgconn.ConnectConfig(ctx, &conn.Config().Config)
	if err != nil {
		return err
	}
	defer func() { _ = second.Close(ctx) }()
	if backendOf(first) == backendOf(second) {
		return errSharedBackend
	}
	for _, next := range []*pgconn.PgConn{first, first, second, second, first, second} {
		if backend, _, err := askBackend(ctx, next); err != nil {
			return err
		} else if backend != backendOf(next) {
			return errSharedBackend
		}
	}
	return nil
}
