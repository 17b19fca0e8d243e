package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"lakefs-mount/internal/kv"
	"lakefs-mount/internal/remote"
)

// Scrub implements kv.Store. It has the server write the entries again. The write-ahead log and its copies are out of reach.
func (s *Store) Scrub(ctx context.Context) error {
	var before, after uint32
	var horizon string
	const file = "pg_relation_filenode('entries')"
	err := s.Update(ctx, func(in kv.Tx) error {
		t := in.(*tx)
		t.hasChanged = true
		return t.exchange(func(batch *pgx.Batch) {
			queueRow(batch, "SELECT pg_current_xact_id()::xid::text, "+file, nil, &horizon, &before)
		})
	})
	if err == nil {
		err = s.awaitOlder(ctx, horizon)
	}
	if err == nil {
		err = s.ask(ctx, s.holders, func(batch *pgx.Batch) { batch.Queue("VACUUM FULL entries") })
	}
	if err == nil {
		err = s.ask(ctx, s.holders, func(batch *pgx.Batch) { queueRow(batch, "SELECT "+file, nil, &after) })
	}
	if err == nil && before == after { // the server only warns
		err = remote.Unavailable("%s: only the owner of the lake's tables can have them written again; use the role that ran init", s.address.URL)
	}
	return err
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
