package meta

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lakefs-mount/internal/base/testutil"
	"lakefs-mount/meta/kv"
	"lakefs-mount/meta/postgres"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachStore runs a test that every kv.Store must pass.
func eachStore(t *testing.T, test func(*testing.T, kv.Store)) {
	t.Run("memory", func(t *testing.T) { test(t, new(kv.Memory)) })
	t.Run("overlay", func(t *testing.T) { test(t, overlayOn(new(kv.Memory))) })
	t.Run("bbolt", func(t *testing.T) {
		dir := t.TempDir()
		check(t, Create(t.Context(), dir))
		test(t, newBoltStore(dir))
	})
	t.Run("postgres", func(t *testing.T) {
		address, err := postgres.Parse(testutil.Postgres(t))
		check(t, err)
		lake, err := postgres.Establish(t.Context(), address, postgres.Lake{ID: address.URL}, func() error { return nil })
		check(t, err)
		store, err := postgres.Open(address, lake.ID, lake.Format)
		check(t, err)
		test(t, store)
	})
}

func scan(t *testing.T, store kv.Store, from, to string) (entries []string) {
	t.Helper()
	check(t, store.View(t.Context(), func(tx kv.Tx) error {
		return tx.Scan([]byte(from), []byte(to), func(key, value []byte) error {
			entries = append(entries, string(key)+"="+string(value))
			return nil
		})
	}))
	return entries
}

func put(tx kv.Tx, key, value string) error { return tx.Put([]byte(key), []byte(value)) }

func TestStoreScansInOrder(t *testing.T) {
	eachStore(t, func(t *testing.T, store kv.Store) {
		check(t, store.Update(t.Context(), func(tx kv.Tx) error {
			return errors.Join(put(tx, "d", "4"), put(tx, "b\xff", "3"), put(tx, "b", "1"), put(tx, "a", "0"),
				put(tx, "b", "2"), put(tx, "c", "gone"), tx.Delete([]byte("c")), tx.Delete([]byte("never there")))
		}))
		if got, want := scan(t, store, "b", "d"), []string{"b=2", "b\xff=3"}; !slices.Equal(got, want) {
			t.Errorf("got %q; want %q", got, want)
		}
	})
}

func TestStoreScansItsOwnWritesAcrossPages(t *testing.T) {
	eachStore(t, func(t *testing.T, store kv.Store) {
		want := map[string]string{}
		for i := range 1500 {
			want[strconv.Itoa(i)] = strings.Repeat("v", 1+i%7*1000)
		}
		putAll(t, store, want)
		want["new"] = "1"
		delete(want, "16")
		check(t, store.Update(t.Context(), func(tx kv.Tx) error {
			var keys []string
			err := errors.Join(put(tx, "new", "1"), tx.Delete([]byte("16")), tx.Scan(nil, nil, func(key, _ []byte) error {
				keys = append(keys, string(key))
				return nil
			}))
			if !slices.Equal(keys, slices.Sorted(maps.Keys(want))) {
				t.Errorf("the scan gives %d keys, which are not the %d expected", len(keys), len(want))
			}
			return err
		}))
		wantEntries(t, store, want)
	})
}

func TestStoreIsAllOrNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, store kv.Store) {
		failure := errors.New("changed my mind")
		err := store.Update(t.Context(), func(tx kv.Tx) error { return errors.Join(put(tx, "a", "1"), failure) })
		if !errors.Is(err, failure) {
			t.Errorf("Update gives %v", err)
		}
		if store.View(t.Context(), func(tx kv.Tx) error { return put(tx, "b", "1") }) == nil {
			t.Error("a View could write")
		}
		if got := scan(t, store, "", "z"); got != nil {
			t.Errorf("the store holds %q", got)
		}
	})
}

func TestStoreSerializesUpdates(t *testing.T) {
	eachStore(t, func(t *testing.T, store kv.Store) {
		increment := func(tx kv.Tx) error {
			value, err := tx.Get([]byte("n"))
			n, _ := strconv.Atoi(string(value))
			return errors.Join(err, put(tx, "n", strconv.Itoa(n+1)))
		}
		var writers sync.WaitGroup
		for range 8 {
			writers.Go(func() {
				for range 20 {
					before, beforeErr := store.Revision(t.Context())
					updateErr := store.Update(t.Context(), increment)
					after, afterErr := store.Revision(t.Context())
					if err := errors.Join(beforeErr, updateErr, afterErr); err != nil || before == after {
						t.Errorf("the revision went from %d to %d, %v", before, after, err)
					}
				}
			})
		}
		writers.Wait()
		if got := scan(t, store, "", "z"); !slices.Equal(got, []string{"n=160"}) {
			t.Errorf("the store holds %q", got)
		}
	})
}

func TestADamagedFileIsAnErrorAndHoldsNoLock(t *testing.T) {
	dir := t.TempDir()
	check(t, Create(t.Context(), dir))
	store, path := newBoltStore(dir), filepath.Join(dir, "meta.db")
	write := func(tx kv.Tx) error { return put(tx, "a", "1") }
	check(t, store.Update(t.Context(), write))
	whole, err := os.ReadFile(path)
	check(t, err)

	flipped := func(at int) []byte { return slices.Concat(whole[:at], []byte{whole[at] ^ 1}, whole[at+1:]) }
	for name, damaged := range map[string][]byte{
		"flipped in one root":       flipped(36),
		"flipped in the other root": flipped(pageBytes + 36),
		"empty":                     {},
		"truncated":                 whole[:2*pageBytes],
		"zeroed":                    append(whole[:2*pageBytes:2*pageBytes], make([]byte, len(whole)-2*pageBytes)...),
	} {
		check(t, os.WriteFile(path, damaged, 0o666))
		if store.View(t.Context(), func(kv.Tx) error { return nil }) == nil || store.Update(t.Context(), write) == nil {
			t.Errorf("a file that is %s is accepted", name)
		}
	}
	check(t, os.WriteFile(path, whole, 0o666))
	check(t, store.Update(t.Context(), write))

	check(t, os.Remove(path))
	if err := store.Update(t.Context(), write); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}

func TestStoreLocksExcludeOnlyEachOther(t *testing.T) {
	eachStore(t, func(t *testing.T, store kv.Store) {
		endOther, err := store.Lock(t.Context(), "other")
		check(t, err)
		defer endOther()
		var holders atomic.Int32
		var writers sync.WaitGroup
		for range 8 {
			writers.Go(func() {
				end, err := store.Lock(t.Context(), "t")
				if err != nil {
					t.Error(err)
					return
				}
				defer end()
				defer holders.Add(-1)
				holders.Add(1)
				if err := store.Update(t.Context(), func(tx kv.Tx) error { return put(tx, "a", "1") }); err != nil || holders.Load() != 1 {
					t.Errorf("%d have the lock: %v", holders.Load(), err)
				}
			})
		}
		writers.Wait()
	})
}

func TestStoreScansToTheEnd(t *testing.T) {
	eachStore(t, func(t *testing.T, store kv.Store) {
		want := map[string]string{"\x00": "1", "\xff\xff": "2"}
		putAll(t, store, want)
		wantEntries(t, store, want)
	})
}

func TestStoreSharedLocksExcludeOnlyLocks(t *testing.T) {
	eachStore(t, func(t *testing.T, store kv.Store) {
		type take func(context.Context, string) (func(), error)
		// after checks that a lock is given only once all the holders have ended theirs.
		after := func(take take, holders ...func()) func() {
			given := make(chan func(), 1)
			go func() {
				end, err := take(t.Context(), "t")
				if err != nil {
					t.Error(err)
				}
				given <- end
			}()
			for _, end := range holders {
				select {
				case <-given:
					t.Fatal("a lock is given while it is held")
				case <-time.After(20 * time.Millisecond):
					end()
				}
			}
			return <-given
		}
		first, second := after(store.SharedLock), after(store.SharedLock)
		lockBoth := func(ctx context.Context, name string) (func(), error) { return store.Lock(ctx, "s", name) }
		after(store.SharedLock, after(lockBoth, first, second))()
		after(lockBoth)() // both have been released
		store.ForgetLock("t")
		store.ForgetLock("never used")
	})
}

func TestStoreScrubKeepsEntriesAndChangesTheRevision(t *testing.T) {
	eachStore(t, func(t *testing.T, store kv.Store) {
		seen, want := map[uint64]bool{}, map[string]string{"a": "1"}
		note := func() {
			revision, err := store.Revision(t.Context())
			if err != nil || seen[revision] {
				t.Fatalf("revision %d comes again, %v", revision, err)
			}
			seen[revision] = true
		}
		for range 3 {
			for range 2 { // these rewrite both meta pages
				putAll(t, store, want)
				note()
			}
			for range 2 {
				check(t, store.Scrub(t.Context()))
				note()
			}
			check(t, store.Verify(t.Context()))
			wantEntries(t, store, want)
		}
	})
}

func putAll(t *testing.T, store kv.Store, entries map[string]string) {
	t.Helper()
	check(t, store.Update(t.Context(), func(tx kv.Tx) (err error) {
		for key, value := range entries {
			err = errors.Join(err, put(tx, key, value))
		}
		return err
	}))
}

func entriesOf(ctx context.Context, store kv.Store) (map[string]string, error) {
	entries := map[string]string{}
	return entries, store.View(ctx, func(tx kv.Tx) error {
		return tx.Scan(nil, nil, func(key, value []byte) error {
			entries[string(key)] = string(value)
			return nil
		})
	})
}

func wantEntries(t *testing.T, store kv.Store, want map[string]string) {
	t.Helper()
	if got, err := entriesOf(t.Context(), store); err != nil || !maps.Equal(got, want) {
		t.Fatalf("the store holds %d entries, which are not the %d expected; %v", len(got), len(want), err)
	}
}
