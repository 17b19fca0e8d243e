package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"lakefs-mount/internal/kv"
	"lakefs-mount/internal/remote"
)

// CheckOwner fails unless the role may Scrub. The server itself would only warn.
func (s *Store) CheckOwner(ctx context.Context) error {
	var isOwner bool
	err := s.ask(ctx, s.holders, func(batch *pgx.Batch) {
		queueRow(batch, "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'entries'::regclass", nil, &isOwner)
	})
	if err == nil && !isOwner {
		err = forbidden{remote.Unavailable("%s: a purge has the lake's tables written again, which only their owner may; use the role that ran init first", s.address.URL)}
	}
	return err
}

// Scrub implements kv.Store. It has the server write the entries again. The write-ahead log and its copies are out of reach.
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

// rewrite waits for its lock only for a moment at a time, as every reader of the lake queues behind it.
func (s *Store) rewrite(ctx context.Context) error {
	const lockNotAvailable = "55P03"
	conn, err := s.start(ctx, s.holders, func(batch *pgx.Batch) { batch.Queue("SET lock_timeout = '200ms'") })
	if err != nil {
		return err
	}
	defer discard(conn)
	for backoff := remote.NewBackoff(s.timeout); ; {
		err := s.exchange(ctx, conn, func(batch *pgx.Batch) { batch.Queue("VACUUM FULL entries") })
		if codeOf(err) != lockNotAvailable {
			return s.explain(err)
		} else if !backoff.Wait(ctx) {
			return remote.Unavailable("%s: another program has kept a transaction open on the table entries; find it in pg_locks, and let it end", s.address.URL)
		}
	}
}

// awaitOlder waits until no transaction can see what was deleted before one, as the server would copy that too.
func (s *Store) awaitOlder(ctx context.Context, transaction string) error {
	for backoff := remote.NewBackoff(s.timeout); ; {
		var older *string
		err := s.ask(ctx, s.holders, func(batch *pgx.Batch) {
			queueRow(batch, `
				SELECT min(format('process %s (%s)', pid, application_name)) FROM pg_stat_activity
				WHERE pid <> pg_backend_pid() AND usesysid IS NOT NULL AND (age(backend_xid) >= age($1::text::xid)
					OR age(backend_xmin) >= age($1::text::xid) AND coalesce(datname = current_database(), true))`, []any{transaction}, &older)
		})
		if err != nil || older == nil {
			return err
		} else if !backoff.Wait(ctx) {
			return remote.Unavailable("%s: the server's %s has a transaction that may still see them; let it end", s.address.URL, *older)
		}
	}
}
