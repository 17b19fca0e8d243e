package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"lakefs-mount/internal/storage/retry"
)

// obstacle is something on the server that retains deleted rows, in their table or in the write-ahead log.
type obstacle struct {
	Text string // what it is, and the way out
	// MayPass means that the obstacle is active, so waiting may help.
	MayPass bool
}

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
func (s *Store) await(ctx context.Context, query, argument string) (texts []string, err error) {
	for backoff := retry.NewBackoff(s.timeout); ; {
		found, err := s.obstacles(ctx, query, argument)
		mayPass := len(found) > 0
		texts = nil
		for _, o := range found {
			texts, mayPass = append(texts, o.Text), mayPass && o.MayPass
		}
		if err != nil || !mayPass || !backoff.Wait(ctx) {
			return texts, err
		}
	}
}

func (s *Store) obstacles(ctx context.Context, query, argument string) (found []obstacle, err error) {
	err = s.ask(ctx, s.holders, func(batch *pgx.Batch) {
		batch.Queue(query, argument).Query(func(rows pgx.Rows) (err error) {
			found, err = pgx.CollectRows(rows, pgx.RowToStructByPos[obstacle])
			return err
		})
	})
	return found, err
}

// LogPosition returns the current position of the write-ahead log. Without a replication slot it returns
// 0/0, since nothing needs the position and some servers would refuse to tell.
func (s *Store) LogPosition(ctx context.Context) (position string, err error) {
	err = s.ask(ctx, s.holders, func(batch *pgx.Batch) {
		queueRow(batch, "SELECT CASE WHEN EXISTS (SELECT FROM pg_replication_slots) THEN pg_current_wal_lsn()::text ELSE '0/0' END", nil, &position)
	})
	return position, err
}

// LogKeepers describes what retains the log before a position. That part of the log holds every
// earlier value of the metadata. It first waits for active obstacles.
func (s *Store) LogKeepers(ctx context.Context, position string) ([]string, error) {
	return s.await(ctx, logBefore, position)
}

// IdleKeepers describes the inactive obstacles that would block a Scrub that began now, or be among the LogKeepers after it.
func (s *Store) IdleKeepers(ctx context.Context) (texts []string, err error) {
	found, err := s.obstacles(ctx, `
		SELECT * FROM (`+logBefore+`) AS log (text, is_active) WHERE NOT is_active
		UNION SELECT `+slotText+`, false FROM pg_replication_slots WHERE NOT active AND (xmin IS NOT NULL OR restart_lsn IS NOT NULL)
		UNION SELECT `+preparedText+`, false FROM pg_prepared_xacts`, "0/0")
	for _, o := range found {
		texts = append(texts, o.Text)
	}
	return texts, err
}
