package meta

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"lakefs-mount/meta/kv"
)

func overlayOn(base kv.Store) kv.Store {
	return &kv.Overlay{Base: func(context.Context) (kv.Store, error) { return base, nil }}
}

func TestAnOverlayShowsItsWritesOverTheCurrentEntriesOfItsBase(t *testing.T) {
	eachStore(t, func(t *testing.T, base kv.Store) {
		overlay, rng := overlayOn(base), rand.New(rand.NewPCG(1, 2))
		stores, models := []kv.Store{base, overlay}, []map[string]string{{}, {}} // an empty value stands for a delete
		key := func() string { return strconv.Itoa(rng.IntN(60)) }
		for step := range 20 {
			before, err := overlay.Revision(t.Context())
			check(t, err)
			check(t, stores[step%2].Update(t.Context(), func(tx kv.Tx) (err error) {
				for range 8 {
					written, deleted := key(), key()
					err = errors.Join(err, put(tx, written, strconv.Itoa(step)), tx.Delete([]byte(deleted)))
					models[step%2][written], models[step%2][deleted] = strconv.Itoa(step), ""
				}
				return err
			}))
			if after, err := overlay.Revision(t.Context()); after == before || err != nil {
				t.Errorf("the revision stays the same in step %d: %v", step, err)
			}
			shown := map[string]string{}
			for i, store := range stores {
				maps.Copy(shown, models[i])
				from, to := key(), key()
				var want []string
				for _, k := range slices.Sorted(maps.Keys(shown)) {
					if shown[k] != "" && k >= from && k < to {
						want = append(want, k+"="+shown[k])
					}
				}
				if got := scan(t, store, from, to); !slices.Equal(got, want) {
					t.Fatalf("in step %d, store %d has %q in [%s, %s); want %q", step, i, got, from, to, want)
				}
				check(t, store.View(t.Context(), func(tx kv.Tx) error {
					got, err := tx.Get([]byte(from))
					if string(got) != shown[from] {
						t.Errorf("in step %d, store %d has %s=%q; want %q", step, i, from, got, shown[from])
					}
					return err
				}))
			}
		}
	})
}
