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
	isOwner, err := askValue[bool](ctx, s, s.holders, "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'entries'::regclass")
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

// An obstacle is something on the server that retains deleted rows, in their table or in the write-ahead log. The
// queries here give two columns for each: its description with the way out, and whether it is active, so that waiting may help.

const preparedText = `format('the prepared transaction "%s" holds them back; commit it, or roll it back', gid)`

const slotText = `format('the replication slot "%s" holds them back; let its consumer catch up, or drop it with pg_drop_replication_slot', slot_name)`

// olderThan finds what keeps VACUUM from removing the rows that were deleted before the transaction $1.
const olderThan = `
	SELECT format('process %s (%s) has a transaction that may still see them; let it end', pid, application_name), true FROM pg_stat_activity
	WHERE pid <> pg_backend_pid() AND usesysid IS NOT NULL AND (age(backend_xid) >= age($1::text::xid)
		OR age(backend_xmin) >= age($1::text::xid) AND coalesce(datname = current_database(), true))
	UNION ALL SELECT ` + preparedText + `, true FROM pg_prepared_xacts
	WHERE age(transaction) >= age($1::text::xid)
	UNION ALL SELECT ` + slotText + `, active FROM pg_replication_slots WHERE age(xmin) >= age($1::text::xid)`

// logBefore finds what keeps the server from recycling its log up to the position $1. A restored database may not have reached that position.
const logBefore = `
	SELECT ` + slotText + `, active FROM pg_replication_slots WHERE restart_lsn < least($1::text::pg_lsn, pg_current_wal_lsn())
	UNION ALL SELECT format('the archiving of its log fails at %s, which holds them back; mend archive_command', last_failed_wal), false FROM pg_stat_archiver
	WHERE current_setting('archive_mode') <> 'off' AND last_failed_time > coalesce(last_archived_time, '-infinity')`

// await repeats a query while waiting may help, and returns the obstacles that remain.
func (s *Store) await(ctx context.Context, query, argument string) ([]string, error) {
	for backoff := retry.NewBackoff(s.timeout); ; {
		texts, allActive, err := s.obstacles(ctx, query, argument)
		if err != nil || len(texts) == 0 || !allActive || !backoff.Wait(ctx) {
			return texts, err
		}
	}
}

func (s *Store) obstacles(ctx context.Context, query, argument string) (texts []string, allActive bool, err error) {
	err = s.ask(ctx, s.holders, func(batch *pgx.Batch) {
		queueRow(batch, "SELECT array_agg(text), bool_and(is_active) IS TRUE FROM ("+query+") AS obstacle (text, is_active)", []any{argument}, &texts, &allActive)
	})
	return texts, allActive, err
}

// LogPosition returns the current position of the write-ahead log. Without a replication slot it returns
// 0/0, since nothing needs the position and some servers would refuse to tell.
func (s *Store) LogPosition(ctx context.Context) (string, error) {
	return askValue[string](ctx, s, s.holders, "SELECT CASE WHEN EXISTS (SELECT FROM pg_replication_slots) THEN pg_current_wal_lsn()::text ELSE '0/0' END")
}

// LogKeepers describes what retains the log before a position. That part of the log holds every
// earlier value of the metadata. It first waits for active obstacles.
func (s *Store) LogKeepers(ctx context.Context, position string) ([]string, error) {
	return s.await(ctx, logBefore, position)
}

// IdleKeepers describes the inactive obstacles that would block a Scrub that began now, or be among the LogKeepers after it.
func (s *Store) IdleKeepers(ctx context.Context) (texts []string, err error) {
	texts, _, err = s.obstacles(ctx, `
		SELECT * FROM (`+logBefore+`) AS log (text, is_active) WHERE NOT is_active
		UNION SELECT `+slotText+`, false FROM pg_replication_slots WHERE NOT active AND (xmin IS NOT NULL OR restart_lsn IS NOT NULL)
		UNION SELECT `+preparedText+`, false FROM pg_prepared_xacts`, "0/0")
	return texts, err
}
