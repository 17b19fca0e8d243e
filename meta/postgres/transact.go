package postgres

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/retry"
	"lakefs-mount/meta/kv"
)

const newestUpdate = "(SELECT * FROM updates ORDER BY revision DESC LIMIT 1) AS newest"

// rememberedUpdates is how many later updates it takes until an update with a lost reply can no longer be looked up.
const rememberedUpdates = 10_000

func queueRow(batch *pgx.Batch, query string, arguments []any, results ...any) {
	batch.Queue(query, arguments...).QueryRow(func(row pgx.Row) error { return row.Scan(results...) })
}

// View implements kv.Store.
func (s *Store) View(ctx context.Context, fn func(kv.Tx) error) error {
	for {
		t, err := s.begin(ctx, false)
		if err != nil {
			return err
		}
		if err = t.run(fn); !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// Update implements kv.Store.
func (s *Store) Update(ctx context.Context, fn func(kv.Tx) error) error {
	patient, cancel := storage.WithGracePeriod(ctx)
	defer cancel()
	select {
	case s.updating <- struct{}{}:
		defer func() { <-s.updating }()
	case <-patient.Done(): // then ctx is done too
	}
	if err := cmp.Or(ctx.Err(), s.checkLeased(ctx)); err != nil {
		return err
	}
	t, err := s.begin(ctx, true)
	if err != nil {
		return err
	}
	return t.run(fn)
}

func (s *Store) begin(ctx context.Context, isUpdate bool) (t *tx, err error) {
	t = &tx{store: s, ctx: ctx, isUpdate: isUpdate}
	var lake Lake
	var hasLapsed bool
	fences := slices.DeleteFunc(kv.Fences(ctx, s), func(number int64) bool { return number == unleased })
	asked := time.Now()
	t.conn, err = s.start(ctx, s.transactions, func(batch *pgx.Batch) {
		if isUpdate { // each later statement sees all earlier updates
			batch.Queue("BEGIN")
			batch.Queue("SELECT pg_advisory_xact_lock($1)", s.updateLock())
		} else {
			batch.Queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
		}
		queueRow(batch, `
			SELECT lake.id, format, revision, newest.id, sweeps, clock_timestamp(), EXISTS (SELECT FROM unnest($1::bigint[]) AS number WHERE pg_try_advisory_xact_lock_shared(number))
			FROM lake, `+newestUpdate, []any{fences}, &lake.ID, &lake.Format, &t.revision, &t.after, &t.sweeps, &t.now, &hasLapsed)
	})
	switch t.format = lake.Format; {
	case err != nil:
		return nil, err
	case lake.ID != s.id:
		err = storage.Unavailable("%s now holds another lake than this folder has joined; check the PG variables, or run init for a new folder", s.address.URL)
	case lake.Format > s.format:
		err = storage.Unavailable("the lake at %s has format %d, but this release reads up to format %d; upgrade lakefs-mount", s.address.URL, lake.Format, s.format)
	case hasLapsed:
		err = storage.Unavailable("%s has ended this process's lock or lease, as their connection broke or was silent for %v, so it stopped before it changed anything more; try again",
			s.address.URL, s.timeout)
	}
	if err != nil {
		t.rollBack()
		return nil, err
	}
	s.recent.note(t.after, asked)
	t.cache = s.cacheAt(t.after)
	return t, nil
}

// run calls fn, and ends the transaction. An error of the transaction itself takes precedence over the error that fn returns.
func (t *tx) run(fn func(kv.Tx) error) error {
	defer t.rollBack()
	switch err := fn(t); {
	case t.err != nil:
		return t.err
	case !t.isUpdate:
		t.store.park(t.conn)
		t.conn = nil
		return err
	case err != nil || !t.hasChanged:
		return err
	}
	return t.commit()
}

func (t *tx) rollBack() {
	if t.conn != nil {
		t.store.rollBack(t.ctx, t.conn)
		t.conn = nil
	}
}

func (t *tx) commit() error {
	s, ctx, id := t.store, context.WithoutCancel(t.ctx), rand.Int64()
	defer s.recent.noteCommit()
	patient, cancel := storage.WithGracePeriod(t.ctx)
	defer cancel()
	defer context.AfterFunc(patient, func() {
		base.NoticeWait(ctx, "the commit has been sent, so this waits to learn its outcome; if you end it now, look at the history")
	})()
	err := s.exchange(ctx, t.conn, func(batch *pgx.Batch) {
		t.queuePending(batch)
		batch.Queue("INSERT INTO updates VALUES ($1, $2, $3)", t.revision+1, id, t.sweeps)
		batch.Queue("DELETE FROM updates WHERE revision = $1", t.revision+1-rememberedUpdates)
		batch.Queue("COMMIT")
	})
	t.conn.Release() // this closes a connection that is broken, or still in a transaction
	if t.conn = nil; err == nil || isStatementError(err) {
		return s.explain(err)
	}
	switch isCommitted, lookUpErr := s.lookUp(ctx, t.revision+1, id); {
	case lookUpErr != nil:
		return storage.Errorf(errors.Join(kv.ErrInDoubt, lookUpErr),
			"the metadata may have been saved: the reply to its commit was lost, and the server cannot be asked: %v", lookUpErr)
	case isCommitted:
		return nil
	}
	return storage.Unavailable("%s: %s, and the commit did not get through; try again", s.address.URL, causeOf(err))
}

// lookUp reports whether an update has committed. If it has not, it never will, since it has lost the update lock.
//
// The lookup uses a row of our own. pg_xact_status would need no row, but after a crash the server may reuse a transaction id.
func (s *Store) lookUp(ctx context.Context, revision, id int64) (isCommitted bool, err error) {
	var oldest int64
	for backoff := retry.NewBackoff(s.timeout); ; {
		err = s.ask(ctx, s.holders, func(batch *pgx.Batch) {
			s.afterUpdates(batch)
			queueRow(batch, "SELECT EXISTS (SELECT FROM updates WHERE revision = $1 AND id = $2), (SELECT min(revision) FROM updates)",
				[]any{revision, id}, &isCommitted, &oldest)
		})
		if err == nil && oldest > revision {
			return false, storage.Unavailable("%s has had too many commits since", s.address.URL)
		} else if err == nil || !backoff.Wait(ctx) {
			return isCommitted, err
		}
	}
}
