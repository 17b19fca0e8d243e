package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta/kv"
	"lakefs-mount/meta/lease"
)

// leaseState holds the leases of this process. Each lease is a row that counts while its session's number is locked. If the session is lost,
// the rows are inserted again under a new session. That protects a mount's readers again, but the fences of its writers fail.
//
// If the connection is ended while the server stays up, the leases lapse for up to two seconds. A
// reader of a version that a vacuum removes just then gets an error.
type leaseState struct {
	mutex   sync.Mutex
	session *session // nil if there are no groups, or if the session has been lost or refused
	groups  map[*leaseGroup]bool
	retryAt time.Time // after a refusal, the earliest time to ask again
}

// unleased is the fence of a read-only role, which goes without leases. Views pass this fence, and Updates do not.
const unleased = 0

func (s *Store) checkLeased(ctx context.Context) error {
	if !slices.Contains(kv.Fences(ctx, s), unleased) {
		return nil
	}
	return forbidden{storage.Unavailable("%s: permission denied for table leases, or the database is read-only; use a role that may write, or grant this one the right", s.address.URL)}
}

type leaseGroup struct {
	store  *Store
	id     int64
	leases []lease.Lease
	fences []func()
}

// errOvertaken makes a View start again.
var errOvertaken = errors.New("a vacuum has passed since the transaction began")

const isDead = "pg_try_advisory_xact_lock_shared(holder)"

// Open implements lease.Registry.
func (s *Store) Open() (lease.Group, error) { return &leaseGroup{store: s, id: rand.Int64()}, nil }

func (c *leaseGroup) queue(batch *pgx.Batch, holder int64, leases []lease.Lease) {
	for _, l := range leases {
		batch.Queue("INSERT INTO leases VALUES ($1, $2, $3, $4, $5)", holder, c.id, l.Name, l.Span.First, l.Span.Last)
	}
}

// Take implements lease.Group. Its insert waits for any Update that has read the leases. If such
// an Update is newer than the caller's View, the View starts again.
func (c *leaseGroup) Take(ctx context.Context, in kv.Tx, leases ...lease.Lease) error {
	const refusalTime = 3 * time.Second
	s, b := c.store, &c.store.leases
	b.mutex.Lock()
	defer b.mutex.Unlock()
	fence, sweeps := int64(unleased), int64(0)
	if time.Now().After(b.retryAt) {
		switch err := c.insert(ctx, leases, &sweeps); {
		case err == nil:
			fence = b.session.number
		case errors.As(err, new(forbidden)):
			b.endSession()
			b.retryAt = time.Now().Add(refusalTime)
		default:
			return err
		}
	}
	b.groups[c], c.leases, c.fences = true, append(c.leases, leases...), append(c.fences, kv.RaiseFence(ctx, s, fence))
	if t, isOurs := in.(*tx); isOurs && t.store == s && fence != unleased && t.sweeps != sweeps {
		t.err = errOvertaken
		return t.err
	}
	return nil
}

func (c *leaseGroup) insert(ctx context.Context, leases []lease.Lease, sweeps *int64) (err error) {
	s, b := c.store, &c.store.leases
	for range 2 { // the session may have been lost unnoticed
		if err := s.keepLeases(ctx); err != nil {
			return err
		}
		// Cancelling would close the session, and so end the leases of all groups.
		err = b.session.exchange(context.WithoutCancel(ctx), func(batch *pgx.Batch) {
			c.queue(batch, b.session.number, leases)
			queueRow(batch, "SELECT sweeps FROM "+newestUpdate, nil, sweeps)
		})
		if err == nil || isStatementError(err) {
			break
		}
		if b.session = nil; errors.Is(err, errSilent) {
			break
		}
	}
	return s.explain(err)
}

func (b *leaseState) endSession() {
	if b.session != nil {
		b.session.end()
		b.session = nil
	}
}

// keepLeases opens a session for the leases if there is none, and inserts them. The caller holds the mutex.
func (s *Store) keepLeases(ctx context.Context) (err error) {
	b := &s.leases
	if b.session != nil {
		return nil
	}
	b.session, err = s.newSession(ctx, func(batch *pgx.Batch, number int64) {
		batch.Queue("DELETE FROM leases WHERE ctid = ANY(ARRAY(SELECT ctid FROM leases WHERE NOT " + isStartRow + " AND " + isDead + " FOR UPDATE SKIP LOCKED))")
		batch.Queue(noteStart)
		for c := range b.groups {
			c.queue(batch, number, c.leases)
		}
	}, s.replace)
	return err
}

// replace inserts the leases of a lost session again, as soon as the server is back.
func (s *Store) replace(lost *session) {
	for b := &s.leases; ; time.Sleep(s.beatTime()) {
		b.mutex.Lock()
		if b.session == lost {
			b.session = nil
		}
		var err error
		if len(b.groups) > 0 {
			err = s.keepLeases(storage.CleanupContext(context.Background()))
		}
		if b.mutex.Unlock(); err == nil || errors.As(err, new(forbidden)) {
			return
		}
	}
}

func (c *leaseGroup) Close() {
	b := &c.store.leases
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, lower := range c.fences {
		lower()
	}
	if delete(b.groups, c); len(b.groups) == 0 {
		b.endSession()
	} else if len(c.leases) > 0 && b.session != nil { // if this fails, the session is lost, and these leases are not inserted again
		_ = b.session.exchange(context.Background(), func(batch *pgx.Batch) { batch.Queue("DELETE FROM leases WHERE claim = $1", c.id) })
	}
}

// Taken implements lease.Registry. In an Update, it locks the leases against inserts and counts a sweep, which Take compares. Outside a
// transaction, it first waits for any running Update, since that writer may have lost its leases and still commit.
func (s *Store) Taken(ctx context.Context, in kv.Tx, name string) (taken manifest.SpanSet, err error) {
	read := func(batch *pgx.Batch) {
		batch.Queue("SELECT first, last FROM leases WHERE name = $1 AND NOT "+isDead, name).Query(func(rows pgx.Rows) error {
			var span manifest.Span
			_, err := pgx.ForEachRow(rows, []any{&span.First, &span.Last}, func() error {
				taken.Add(span)
				return nil
			})
			return err
		})
	}
	t, isOurs := in.(*tx)
	if !isOurs || t.store != s {
		err = s.ask(ctx, s.holders, func(batch *pgx.Batch) {
			s.afterUpdates(batch)
			read(batch)
		})
		return taken, err
	}
	err = t.exchange(func(batch *pgx.Batch) {
		if t.isUpdate {
			t.sweeps, t.hasChanged = t.sweeps+1, true
			batch.Queue("LOCK TABLE leases IN SHARE MODE")
		}
		read(batch)
	})
	return taken, err
}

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
