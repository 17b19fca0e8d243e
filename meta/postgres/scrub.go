package postgres

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/retry"
	"lakefs-mount/meta/kv"
)

// CheckOwner fails unless the role may Scrub. The server itself would only warn.
func (s *Store) CheckOwner(ctx context.Context) error {
	var isOwner bool
	err := s.ask(ctx, s.holders, func(batch *pgx.Batch) {
		queueRow(batch, "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'entries'::regclass", nil, &isOwner)
	})
	if err == nil && !isOwner {
		err = forbidden{storage.Unavailable("%s: a purge has the lake's tables written again, which only their owner may; use the role that ran init first", s.address.URL)}
	}
	return err
}

// Scrub implements kv.Store. It makes the server rewrite the table of entries. For the write-ahead log, see LogKeepers.
func (s *Store) Scrub(ctx context.Context) error {
	if err := s.CheckOwner(ctx); err != nil {
		return err
	}
	var horizon string
	err := s.Update(ctx, func(in kv.Tx) error {
		t := in.(*tx)
		t.hasChanged = true
		return t.exchange(func(batch *pgx.Batch) { queueRow(batch, "SELECT pg_current_xact_id()::xid::text", nil, &horizon) })
	})
	if err == nil {
		err = s.awaitOlder(ctx, horizon)
	}
	if err == nil {
		err = s.rewrite(ctx)
	}
	return err
}

// rewrite runs VACUUM FULL. It waits for the table's lock only briefly at a time, since every reader of the lake queues behind it.
func (s *Store) rewrite(ctx context.Context) error {
	const lockNotAvailable = "55P03"
	conn, err := s.start(ctx, s.holders, func(batch *pgx.Batch) { batch.Queue("SET lock_timeout = '200ms'") })
	if err != nil {
		return err
	}
	defer discard(conn)
	for backoff := retry.NewBackoff(s.timeout); ; {
		err := s.exchange(ctx, conn, func(batch *pgx.Batch) { batch.Queue("VACUUM FULL entries") })
		if codeOf(err) != lockNotAvailable {
			return s.explain(err)
		} else if !backoff.Wait(ctx) {
			return storage.Unavailable("%s: another program has kept a transaction open on the table entries; find it in pg_locks, and let it end", s.address.URL)
		}
	}
}

// scrubLock is the first half of the advisory lock that tells all the lakes of a database that a Scrub waits for older snapshots.
const scrubLock = 0x6c616b65

// signalScrub holds scrubLock until the session ends.
func (s *Store) signalScrub(ctx context.Context) (*session, error) {
	return s.newSession(ctx, func(batch *pgx.Batch, _ int64) { batch.Queue("SELECT pg_advisory_lock_shared($1, 0)", scrubLock) }, func(*session) {})
}

// awaitOlder waits until no snapshot can see the rows that were deleted before a transaction, since VACUUM FULL would copy them too.
func (s *Store) awaitOlder(ctx context.Context, transaction string) error {
	signal, err := s.signalScrub(ctx)
	if err != nil {
		return err
	}
	defer signal.end()
	older, err := s.await(ctx, olderThan, transaction)
	if err == nil && len(older) > 0 {
		err = storage.Unavailable("%s: %s", s.address.URL, strings.Join(older, "; and "))
	}
	return err
}

// untilScrub returns a context that ends once a Scrub waits for older snapshots.
func (s *Store) untilScrub(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	var look func()
	look = func() {
		var isWaiting bool
		if ctx.Err() != nil {
			return
		}
		asking, done := context.WithTimeout(context.WithoutCancel(ctx), s.timeout)
		defer done()
		_ = s.holders.QueryRow(asking, `
			SELECT EXISTS (SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
				WHERE locktype = 'advisory' AND classid = $1 AND objid = 0 AND objsubid = 2 AND datname = current_database())`,
			uint32(scrubLock)).Scan(&isWaiting) // after a failure, the next poll tells
		if isWaiting {
			cancel(errScrubWaits)
		} else {
			time.AfterFunc(s.beatTime(), look)
		}
	}
	time.AfterFunc(base.QuietWait, look)
	return ctx, cancel
}

var errScrubWaits = errors.New("a scrub waits")
