package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"lakefs-mount/internal/base"
)

// A restart or a failover ends all leases, and their holders need time to insert them again. So the table of leases has a start row, with an
// empty name. Its column claim is when the server started, and its column first is when a client first saw the server up, both in
// microseconds. A crash or a failover empties the unlogged table, and a clean restart leaves the row of an earlier start.
const (
	serverStart = "(extract(epoch FROM pg_postmaster_start_time()) * 1e6)::bigint"
	serverNow   = "(extract(epoch FROM clock_timestamp()) * 1e6)::bigint"
	isStartRow  = "(name = '' AND claim = " + serverStart + ")"
	noteStart   = "INSERT INTO leases SELECT 0, " + serverStart + ", '', " + serverNow + ", 0 WHERE NOT EXISTS (SELECT FROM leases WHERE " + isStartRow + ")"
	// noteNewLake is the start row of a lake that nobody can have leased yet.
	noteNewLake = "INSERT INTO leases VALUES (0, " + serverStart + ", '', 0, 0)"
)

// AwaitLeases waits until the processes that lost their leases in a server restart have had time to renew them.
// The caller must hold a lock in a kv.Fenced context, so that a later restart stops it.
func (s *Store) AwaitLeases(ctx context.Context) error {
	var upFor int64
	err := s.ask(ctx, s.holders, func(batch *pgx.Batch) {
		batch.Queue(noteStart)
		queueRow(batch, "SELECT "+serverNow+" - min(first) FROM leases WHERE "+isStartRow, nil, &upFor)
	})
	// A holder gives up on a silent server only after the timeout.
	left := s.timeout + 2*s.beatTime() - time.Duration(max(upFor, 0))*time.Microsecond
	if err != nil || left <= 0 {
		return err
	}
	base.NoticeWait(ctx, fmt.Sprintf("%s has restarted, so this waits %.0fs for mounts to renew their leases", s.address.URL, max(left.Seconds(), 1)))
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(left):
		return nil
	}
}
