package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"lakefs-mount/internal/storage"
)

// readConfig parses the address, and reads the password, certificate and service files that it refers to.
func (s *Store) readConfig() (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(s.address.forUse)
	if err != nil {
		return nil, storage.Unavailable("cannot use %s: %v; check it, and the PG variables", s.address.URL, causeOf(err))
	}
	own := config.ConnConfig
	host, _ := os.Hostname() // the process id alone will do
	own.RuntimeParams["application_name"] = fmt.Sprintf("lakefs-mount %d on %s", os.Getpid(), host)
	own.ConnectTimeout, own.ValidateConnect = cmp.Or(own.ConnectTimeout, s.timeout), identify(own.ValidateConnect)
	return config, nil
}

// refresh gives a new connection the credentials as they are now, since a mount outlives a password.
func (s *Store) refresh(_ context.Context, config *pgx.ConnConfig) error {
	fresh, err := s.readConfig()
	if err == nil {
		*config = *fresh.ConnConfig
	}
	return err
}

const backendKey = "backend"

// backendOf returns the process id of a connection's backend. The id in the handshake may be a pooler's own.
func backendOf(conn *pgconn.PgConn) uint32 { return conn.CustomData()[backendKey].(uint32) }

// identify records each connection's backend. It refuses a standby, whose locks and rows are
// not the primary's, unless the address sets target_session_attrs.
func identify(rule pgconn.ValidateConnectFunc) pgconn.ValidateConnectFunc {
	return func(ctx context.Context, conn *pgconn.PgConn) error {
		backend, isStandby, err := askBackend(ctx, conn)
		switch conn.CustomData()[backendKey] = backend; {
		case err != nil:
			return err
		case rule != nil:
			return rule(ctx, conn)
		case isStandby:
			return errors.New("the server is a standby, and a lake needs the primary")
		}
		return nil
	}
}

// askBackend asks for the backend's process id. It leaves no state behind, not even a
// prepared statement, since the backend may serve other programs.
func askBackend(ctx context.Context, conn *pgconn.PgConn) (process uint32, isStandby bool, err error) {
	results, err := conn.Exec(ctx, "SELECT pg_backend_pid(), pg_is_in_recovery()").ReadAll()
	if err != nil {
		return 0, false, err
	} else if len(results) != 1 || len(results[0].Rows) != 1 || len(results[0].Rows[0]) != 2 {
		return 0, false, errors.New("the server does not answer as PostgreSQL does")
	}
	row := results[0].Rows[0]
	number, err := strconv.ParseUint(string(row[0]), 10, 32)
	return uint32(number), string(row[1]) == "t", err
}

// configure sets up a new connection. It overrides whatever the role, the database or a later reload of the server's files would set.
func (s *Store) configure(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if err := s.checkPooler(ctx, conn); err != nil {
		return err
	}
	_, err := conn.Exec(ctx, fmt.Sprintf(`
		SET statement_timeout = 0; SET lock_timeout = 0;
		SELECT set_config('transaction_timeout', '0', false) WHERE current_setting('transaction_timeout', true) IS NOT NULL;
		SET search_path = %s; SET default_transaction_isolation = 'read committed';
		SET idle_session_timeout = %[2]d; SET idle_in_transaction_session_timeout = %[2]d; SET tcp_user_timeout = %[2]d;
		SET tcp_keepalives_idle = %[3]d; SET tcp_keepalives_interval = %[3]d; SET tcp_keepalives_count = 3;
		SET enable_seqscan = off; SET enable_sort = off; SET jit = off;
		SELECT set_config('synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), false)`,
		pgx.Identifier{s.address.schema}.Sanitize(), s.timeout.Milliseconds(), max(s.timeout/4/time.Second, 1)))
	return err
}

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
