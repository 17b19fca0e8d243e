package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/meta/kv"
	"lakefs-mount/meta/lease"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machines returns two stores of one new lake.
func machines(t *testing.T, timeout time.Duration) (one, other *Store) {
	t.Parallel()
	address := must(Parse(testutil.Postgres(t)))
	lake := must(Establish(t.Context(), address, Lake{ID: address.schema}, func() error { return nil }))
	return must(newStore(address, lake.ID, lake.Format, timeout)), must(newStore(address, lake.ID, lake.Format, timeout))
}

func write(tx kv.Tx) error { return tx.Put([]byte("a"), []byte("1")) }

// sever has the server end the connections that hold a store's locks and leases, as it does when their machine is silent.
func sever(fenced context.Context, t *testing.T, s *Store) {
	check(t, s.ask(t.Context(), s.transactions, func(batch *pgx.Batch) {
		batch.Queue(`SELECT pg_terminate_backend(pid, 60000) FROM pg_locks
			WHERE locktype = 'advisory' AND (classid::bigint << 32 | objid::bigint) = ANY($1)`, kv.Fences(fenced, s))
	}))
}

func expectTaken(t *testing.T, s *Store, want ...manifest.Span) {
	t.Helper()
	if got := must(s.Taken(t.Context(), nil, "t")); !slices.Equal(got, want) {
		t.Errorf("the leases are %v; want %v", got, want)
	}
}

func TestALostLockGoesToAnotherAndFencesItsHolder(t *testing.T) {
	one, other := machines(t, time.Minute)
	fenced := kv.Fenced(t.Context())
	end := must(one.Lock(fenced, "t"))
	inner := kv.Fenced(fenced)
	check(t, one.Update(inner, write))

	var notice string
	defer must(other.Lock(base.WithNotice(t.Context(), func(text string) {
		notice = text
		sever(fenced, t, one)
	}), "t"))()
	if !strings.Contains(notice, "waiting for lakefs-mount ") {
		t.Errorf("the wait is told as %q", notice)
	}
	if err := one.Update(inner, write); !errors.Is(err, storage.ErrUnavailable) || !strings.Contains(err.Error(), "lock or lease") {
		t.Errorf("a write under a lost lock gives %v", err)
	}
	check(t, one.Update(t.Context(), write)) // other work of the process goes on
	end()
	check(t, one.Update(inner, write))
}

func TestAWaitThatAScrubInterruptsIsToldOnce(t *testing.T) {
	one, other := machines(t, time.Minute)
	end := sync.OnceFunc(must(one.Lock(t.Context(), "t")))
	defer end()
	interrupt := func(then func()) {
		signal := must(one.signalScrub(t.Context()))
		time.AfterFunc(base.QuietWait*3/2, signal.end)
		time.AfterFunc(base.QuietWait*3, then)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	var notices atomic.Int32
	interrupt(func() {})
	given, err := other.Lock(base.WithNotice(ctx, func(string) {
		if notices.Add(1) == 1 {
			interrupt(end)
		}
	}), "t")
	if got := notices.Load(); got != 1 {
		t.Errorf("the wait is told %d times", got)
	}
	check(t, err)
	given()
}

func TestALockOutlastsTheTimeoutWhileItsHolderLives(t *testing.T) {
	const timeout = 2 * time.Second
	one, other := machines(t, timeout)
	fenced := kv.Fenced(t.Context())
	end, given := must(one.Lock(fenced, "t")), make(chan func())
	go func() { given <- must(other.Lock(t.Context(), "t")) }()
	select {
	case <-given:
		t.Fatal("the lock was taken from its holder")
	case <-time.After(2 * timeout):
	}
	check(t, one.Update(fenced, write))
	end()
	(<-given)()
}

func TestLostLeasesComeBackButTheirFenceStaysDown(t *testing.T) {
	one, other := machines(t, time.Minute)
	var reader, writer lease.Holder
	fenced := kv.Fenced(t.Context())
	check(t, reader.Take(t.Context(), one, nil, "t", manifest.SpanOf(1)))
	check(t, writer.Take(fenced, one, nil, "t", manifest.Span{First: 5, Last: lease.MaxNumber}))
	expectTaken(t, other, manifest.SpanOf(1), manifest.Span{First: 5, Last: lease.MaxNumber})

	sever(fenced, t, one)
	expectTaken(t, other)
	check(t, reader.Take(t.Context(), one, nil, "t", manifest.SpanOf(3)))
	expectTaken(t, other, manifest.SpanOf(1), manifest.SpanOf(3), manifest.Span{First: 5, Last: lease.MaxNumber})
	if err := one.Update(fenced, write); !errors.Is(err, storage.ErrUnavailable) {
		t.Errorf("a write whose lease was lost for a while gives %v", err)
	}
	writer.Release()
	expectTaken(t, other, manifest.SpanOf(1), manifest.SpanOf(3))
	reader.Release()
	expectTaken(t, other)
}

func TestAViewThatLeasesCannotMissAVacuum(t *testing.T) {
	one, other := machines(t, time.Minute)
	var holder lease.Holder
	defer holder.Release()
	var seen []string
	check(t, one.View(t.Context(), func(tx kv.Tx) error {
		if seen = append(seen, string(must(tx.Get([]byte("a"))))); len(seen) == 1 {
			check(t, other.Update(t.Context(), func(tx kv.Tx) error {
				if taken := must(other.Taken(t.Context(), tx, "t")); len(taken) > 0 {
					t.Errorf("the leases are %v", taken)
				}
				return write(tx)
			}))
		}
		return holder.Take(t.Context(), one, tx, "t", manifest.SpanOf(1))
	}))
	if !slices.Equal(seen, []string{"", "1"}) {
		t.Errorf("the view has seen %q", seen)
	}
}

func TestViewsThatTakeEveryConnectionLetAnUpdatePass(t *testing.T) {
	one, _ := machines(t, 10*time.Second)
	var started, viewers sync.WaitGroup
	var isDone atomic.Bool
	for range one.transactions.Stat().MaxConns() {
		started.Add(1)
		hasStarted := sync.OnceFunc(started.Done)
		viewers.Go(func() {
			defer hasStarted()
			for !isDone.Load() {
				if err := one.View(t.Context(), func(kv.Tx) error {
					hasStarted()
					started.Wait()
					return nil
				}); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	defer viewers.Wait()
	defer isDone.Store(true)
	started.Wait()
	check(t, one.Update(t.Context(), write))
}

func TestAFailureCountsEvenIfItIsIgnored(t *testing.T) {
	one, _ := machines(t, time.Minute)
	err := one.Update(t.Context(), func(in kv.Tx) error {
		_ = in.(*tx).exchange(func(batch *pgx.Batch) { batch.Queue("SELECT 1/0") })
		return write(in)
	})
	if !errors.Is(err, storage.ErrUnavailable) {
		t.Errorf("the update gives %v", err)
	}
}

func TestScrubWaitsForThoseWhoStillSeeOldEntries(t *testing.T) {
	one, other := machines(t, time.Minute)
	one.timeout = time.Second
	check(t, other.View(t.Context(), func(kv.Tx) error {
		if err := one.Scrub(t.Context()); err == nil || !strings.Contains(err.Error(), "may still see them") {
			t.Errorf("the scrub gives %v", err)
		}
		return nil
	}))
}

func TestScrubGivesUpOnALockAndLetsReadersPass(t *testing.T) {
	one, other := machines(t, time.Minute)
	one.timeout = time.Second
	conn := must(other.start(t.Context(), other.holders, func(batch *pgx.Batch) {
		batch.Queue("BEGIN")
		batch.Queue("LOCK TABLE entries IN ACCESS SHARE MODE")
	}))
	defer discard(conn)
	if err := one.rewrite(t.Context()); err == nil || !strings.Contains(err.Error(), "kept a transaction open") {
		t.Errorf("the scrub gives %v", err)
	}
	check(t, other.Update(t.Context(), write))
}

func TestWhoeverWentWithoutALeaseCannotWriteButOthersSoonCan(t *testing.T) {
	one, other := machines(t, time.Minute)
	conn := must(one.start(t.Context(), one.holders, func(batch *pgx.Batch) { batch.Queue("SET default_transaction_read_only = on") }))
	conn.Release() // for the leases to take
	var early, late lease.Holder
	defer early.Release()
	defer late.Release()
	refused, granted := kv.Fenced(t.Context()), kv.Fenced(t.Context())
	check(t, early.Take(refused, one, nil, "t", manifest.SpanOf(1)))
	expectTaken(t, other)

	one.holders.Reset()
	one.leases.retryAt = time.Time{}
	check(t, late.Take(granted, one, nil, "t", manifest.SpanOf(3)))
	expectTaken(t, other, manifest.SpanOf(1), manifest.SpanOf(3))
	check(t, errors.Join(one.Update(granted, write), one.View(refused, func(kv.Tx) error { return nil })))
	if err := one.Update(refused, write); !errors.Is(err, syscall.EACCES) {
		t.Errorf("a write that had no lease gives %v", err)
	}
}

func TestAnotherLakeOrANewerFormatIsRefused(t *testing.T) {
	one, other := machines(t, time.Minute)
	one.id, other.format = "another", -1
	for want, s := range map[string]*Store{"another lake": one, "upgrade lakefs-mount": other} {
		if err := s.Update(t.Context(), write); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q; got %v", want, err)
		}
	}
}

func TestAnAddressShowsNoPassword(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://u:secret@h/d?schema=a&sslmode=require": "postgres://u@h/d?schema=a&sslmode=require",
		"postgresql://h:1,i:2/d?pass%77ord=secret":         "postgresql://h:1,i:2/d",
		"postgres:///d?host=/run/db&sslpassword=secret":    "postgres:///d?host=/run/db",
		"postgres://u:se@cret@h":                           "postgres://u@h/",
		"postgres://u:1/secret@h/d":                        "",
		"postgres://u:1?secret@h/d":                        "",
		"postgres://u:1?a=secret@h/d":                      "",
		"postgres://u:1#secret@h/d":                        "",
		"postgres://u:%secret@h/d":                         "",
		"host=h password=secret":                           "",
		"postgres://u:secret@h/d?schema=a;b":               "",
	} {
		a, err := Parse(text)
		if err != nil && (want != "" || strings.Contains(err.Error(), "secret")) || err == nil && (a.URL != want || !a.HadPassword) {
			t.Errorf("%s gives %q, %v", text, a.URL, err)
		}
	}
}
