package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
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
