package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/base/metrics"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/retry"
)

var (
	exchangeTime = metrics.NewHistogram("postgres_request_duration_seconds", "The time of each round trip to PostgreSQL, waits for locks included.")
	failures     = metrics.NewCounter("postgres_failures_total", "Requests to PostgreSQL that were given up.")
)

// start sends the first batch of some work, and returns the connection. It retries while no connection is
// available, or a connection turns out to be closed. So the batch must have no effect that outlasts its
// connection. A client that finds no room under max_connections waits until the timeout.
func (s *Store) start(ctx context.Context, pool *pgxpool.Pool, build func(*pgx.Batch)) (*pgxpool.Conn, error) {
	patient, cancel := storage.WithGracePeriod(ctx)
	defer cancel()
	restart, crowd := retry.NewBackoff(min(s.timeout, retry.RestartTime)), retry.NewBackoff(s.timeout)
	for attempt := 0; ; attempt++ {
		conn, err := s.acquire(patient, pool)
		isBroken, backoff := err != nil, &restart
		if codeOf(err) == tooManyConnections {
			backoff = &crowd
		}
		if err == nil {
			if err = s.exchange(ctx, conn, func(batch *pgx.Batch) {
				if conn.Conn().PgConn().TxStatus() != 'I' { // it was parked
					batch.Queue("ROLLBACK")
				}
				build(batch)
			}); err == nil {
				return conn, nil
			}
			isBroken = conn.Conn().IsClosed()
			if discard(conn); isBroken {
				pool.Reset() // the other connections are probably closed too
				for parked := s.unpark(); parked != nil; parked = s.unpark() {
					discard(parked)
				}
			}
		}
		if patient.Err() != nil || errors.Is(err, context.Canceled) {
			return nil, context.Canceled
		}
		if !isBroken || errors.Is(err, errSilent) || errors.Is(err, errSharedBackend) || isRefusal(err) || (conn == nil || attempt > 0) && !backoff.Wait(patient) {
			return nil, s.explain(err)
		}
	}
}

const tooManyConnections = "53300"

// acquire takes a connection, within the timeout. Without that limit, each caller that
// queues for a silent server would wait for all callers before it.
func (s *Store) acquire(ctx context.Context, pool *pgxpool.Pool) (*pgxpool.Conn, error) {
	if pool == s.transactions {
		if conn := s.unpark(); conn != nil {
			return conn, nil
		}
		s.parked.waiting.Add(1)
		defer s.parked.waiting.Add(-1)
		s.awaitRollback()
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if connecting := s.connecting.Load(); connecting != nil && pool == s.holders {
		select {
		case <-*connecting:
		case <-ctx.Done():
		}
	}
	conn, err := pool.Acquire(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errSilent
	}
	return conn, err
}

// ask sends a single batch, with the retries of start.
func (s *Store) ask(ctx context.Context, pool *pgxpool.Pool, build func(*pgx.Batch)) error {
	conn, err := s.start(ctx, pool, build)
	if err == nil {
		conn.Release()
	}
	return err
}

// askValue sends a query for a single value.
func askValue[T any](ctx context.Context, s *Store, pool *pgxpool.Pool, query string) (value T, err error) {
	err = s.ask(ctx, pool, func(batch *pgx.Batch) { queueRow(batch, query, nil, &value) })
	return value, err
}

// discard closes a connection, and so frees all that it holds.
func discard(conn *pgxpool.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), base.QuietWait)
	defer cancel()
	_ = conn.Conn().Close(ctx)
	conn.Release()
}

var errSilent = errors.New("the server has stopped answering")

// exchange sends a batch and reads its results. It waits for as long as the server is seen to work on the batch, or to wait for a lock.
func (s *Store) exchange(ctx context.Context, conn *pgxpool.Conn, build func(*pgx.Batch)) error {
	batch, process := new(pgx.Batch), backendOf(conn.Conn().PgConn())
	build(batch)
	watched, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	defer time.AfterFunc(min(base.QuietWait, s.timeout/3), func() { giveUp(s.watch(ctx, watched, process)) }).Stop()
	defer exchangeTime.Since(time.Now())
	err := send(watched, conn.Conn(), batch)
	if err != nil && watched.Err() != nil {
		return context.Cause(watched)
	}
	return err
}

// watch observes a server process from another connection, and returns the reason to give up on it. It also returns when watched ends.
func (s *Store) watch(ctx, watched context.Context, process uint32) error {
	watched, stop := context.WithCancel(watched)
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	hasTold := false
	for deadline := time.Now().Add(s.timeout); time.Now().Before(deadline); {
		asking, cancel := context.WithDeadline(watched, deadline)
		var holders *string
		err := s.holders.QueryRow(asking, `
			SELECT (SELECT string_agg(application_name, ', ') FROM pg_stat_activity WHERE pid = ANY(pg_blocking_pids($1)))
			FROM pg_stat_activity WHERE pid = $1 AND state IN ('active', 'disabled') AND wait_event_type IS DISTINCT FROM 'Client'`, int32(process)).Scan(&holders)
		if cancel(); err == nil || codeOf(err) == tooManyConnections {
			deadline = time.Now().Add(s.timeout)
		}
		if holders != nil && !hasTold {
			base.NoticeWait(ctx, fmt.Sprintf("waiting for %s at %s; if it is suspended, resume or end it", *holders, s.address.URL))
			hasTold = true
		}
		select {
		case <-watched.Done():
			return context.Canceled
		case <-time.After(min(s.timeout/3, time.Until(deadline))):
		}
	}
	return errSilent
}

func codeOf(err error) string {
	if answer, is := errors.AsType[*pgconn.PgError](err); is {
		return answer.Code
	}
	return ""
}

// isRefusal reports whether the server has answered with an error that another connection would get too.
func isRefusal(err error) bool {
	const idleInTransaction = "25P03"
	code := codeOf(err)
	return code != "" && code != idleInTransaction && !slices.Contains([]string{"08", "53", "57"}, code[:2])
}

// isStatementError reports whether the server has rolled the transaction back and kept the
// connection. After a FATAL or a PANIC, it may have committed.
func isStatementError(err error) bool {
	answer, is := errors.AsType[*pgconn.PgError](err)
	return is && answer.SeverityUnlocalized == "ERROR"
}

func isForbidden(err error) bool { return codeOf(err) == "42501" || codeOf(err) == "25006" }

// forbidden is the error of a role that may not write. It matches EACCES, as the error of a read-only local lake does.
type forbidden struct{ error }

func (f forbidden) Unwrap() []error { return []error{f.error, syscall.EACCES} }

// causeOf returns the text of an error, without the parts that repeat the address.
func causeOf(err error) string {
	if answer, is := errors.AsType[*pgconn.PgError](err); is {
		return answer.Message
	} else if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed) {
		return errLost.Error()
	}
	if cause := errors.Unwrap(err); cause != nil && (errors.As(err, new(*pgconn.ConnectError)) || errors.As(err, new(*pgconn.ParseConfigError))) {
		err = cause
	} else if errors.As(err, new(*pgconn.ParseConfigError)) {
		return "it cannot be read"
	}
	lines := strings.Split(err.Error(), "\n") // one line for each address and TLS mode that was tried
	return lines[len(lines)-1]
}

func (s *Store) explain(err error) error {
	if err == nil || storage.IsUnreachable(err) {
		return err
	}
	failures.Add(1)
	wayOut := "check the server and the network, and try again"
	switch code := codeOf(err); {
	case isForbidden(err):
		return forbidden{storage.Unavailable("%s: %s; use a role that may, or grant this one the right", s.address.URL, causeOf(err))}
	case errors.Is(err, errSharedBackend):
		wayOut = "connect to the server directly, or give this database or user pool_mode = session"
	case strings.HasPrefix(code, "28"):
		wayOut = "check the user, and the password in PGPASSWORD or ~/.pgpass"
	case code == tooManyConnections:
		wayOut = "run fewer commands at once, or raise the server's max_connections"
	case code == "3D000":
		wayOut = "make it with createdb, or check its name"
	case code == "42P01":
		wayOut = "the schema has no lake, or this role may not use it"
	case code == "42704":
		wayOut = "a lake needs PostgreSQL 14 or later"
	}
	return storage.Unavailable("%s: %s; %s", s.address.URL, causeOf(err), wayOut)
}
