package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"lakefs-mount/meta/kv"
)

func keyOf(kind byte, number int) []byte { return fmt.Appendf(nil, "%c%04d", kind, number) }

func scanned(tx kv.Tx, from, to []byte) (found []string) {
	if err := tx.Scan(from, to, func(key, value []byte) error {
		found = append(found, string(key)+"="+string(value))
		return nil
	}); err != nil {
		panic(err)
	}
	return found
}

func TestCachedReadsAgreeWithAPlainStore(t *testing.T) {
	one, other := machines(t, time.Minute)
	model, rng := new(kv.Memory), rand.New(rand.NewPCG(1, 2))
	randomKey := func() []byte { return keyOf("ab\xff"[rng.IntN(3)], rng.IntN(600)) }
	work := func(writes int) func(shared, plain kv.Tx) {
		return func(shared, plain kv.Tx) {
			for step := range 300 {
				from, to := randomKey(), randomKey()
				switch choice := rng.IntN(100); {
				case choice < writes && choice%4 == 0:
					check(t, errors.Join(shared.Delete(from), plain.Delete(from)))
				case choice < writes:
					value := fmt.Append(nil, step)
					check(t, errors.Join(shared.Put(from, value), plain.Put(from, value)))
				case choice%3 > 0:
					if got, want := must(shared.Get(from)), must(plain.Get(from)); !bytes.Equal(got, want) {
						t.Fatalf("%q is %q; want %q", from, got, want)
					}
				default:
					from, to = [][]byte{nil, from, from, from}[rng.IntN(4)], [][]byte{nil, to, append(bytes.Clone(from[:3]), '9')}[rng.IntN(3)]
					if got, want := scanned(shared, from, to), scanned(plain, from, to); !slices.Equal(got, want) {
						t.Fatalf("from %q to %q are %d entries; want %d", from, to, len(got), len(want))
					}
				}
			}
		}
	}
	both := func(shared, plain func(context.Context, func(kv.Tx) error) error, use func(shared, plain kv.Tx)) {
		check(t, shared(t.Context(), func(a kv.Tx) error {
			return plain(t.Context(), func(b kv.Tx) error {
				use(a, b)
				return nil
			})
		}))
	}
	for _, writes := range []int{99, 90, 90, 2, 2, 30} {
		both([]*Store{one, other}[rng.IntN(2)].Update, model.Update, work(writes))
		both(one.View, model.View, work(0))
	}
}

func TestEntriesThatAreReadOneByOneTakeFewRequests(t *testing.T) {
	const entries = 3000
	one, _ := machines(t, time.Minute)
	check(t, one.Update(t.Context(), func(tx kv.Tx) (err error) {
		for i := range entries {
			err = errors.Join(err, tx.Put(keyOf('a', i), []byte("1")))
		}
		return err
	}))
	orders := map[string]func(int) int{
		"ascending":  func(i int) int { return i },
		"descending": func(i int) int { return entries - 1 - i },
		"scattered":  func(i int) int { return i * 1237 % entries },
	}
	for name, order := range orders {
		check(t, one.Verify(t.Context()))
		check(t, one.View(t.Context(), func(tx kv.Tx) error {
			for i := range entries {
				if must(tx.Get(keyOf('a', order(i)))) == nil {
					t.Fatalf("entry %d is missing", order(i))
				}
			}
			return nil
		}))
		if requests := one.cache.Load().misses['a']; requests > entries/30 {
			t.Errorf("%s reads take %d requests", name, requests)
		}
	}
}

func TestARecentRevisionShowsAnUpdateThatHasBeenAwaited(t *testing.T) {
	one, other := machines(t, time.Minute)
	before := must(other.RecentRevision(t.Context()))
	check(t, one.Update(t.Context(), write))
	one.AwaitRecentRevisions()
	if after := must(other.RecentRevision(t.Context())); after == before || after != must(one.Revision(t.Context())) {
		t.Errorf("the revision has gone from %d to %d", before, after)
	}
}
