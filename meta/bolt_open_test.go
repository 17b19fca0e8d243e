package meta

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"

	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/meta/kv"
)

func TestAnOpenHandleFollowsOtherWritersAndOtherFiles(t *testing.T) {
	dir := t.TempDir()
	check(t, Create(t.Context(), dir))
	ours, theirs := newBoltStore(dir), newBoltStore(dir)
	var want []string
	write := func(store *BoltStore) {
		t.Helper()
		key := string(rune('a' + len(want)))
		check(t, store.Update(t.Context(), func(tx kv.Tx) error { return put(tx, key, "1") }))
		want = append(want, key+"=1")
		if got := scan(t, newBoltStore(dir), "", "z"); !slices.Equal(got, want) {
			t.Fatalf("the file holds %q; want %q", got, want)
		}
	}
	for _, store := range []*BoltStore{ours, ours, theirs, ours, theirs, theirs, ours} {
		write(store)
	}

	// As when a copy is put back: the same bytes in another file.
	same, err := os.ReadFile(ours.path)
	check(t, err)
	check(t, os.WriteFile(ours.path+".back", same, 0o666))
	check(t, os.Rename(ours.path+".back", ours.path))
	write(ours)
	check(t, ours.Verify(t.Context()))
}

func TestANestedViewDoesNotWaitForAWriterThatWaitsForTheOuterOne(t *testing.T) {
	store, ctx := newBoltStore(t.TempDir()), t.Context()
	if err := store.create(ctx); err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	err := store.View(ctx, func(kv.Tx) error {
		gate, err := os.Open(store.lock.Gate)
		if err == nil {
			defer func() { _ = gate.Close() }()
			err = localfs.Lock(gate, localfs.LockIfFree) // as a waiting writer holds it
		}
		impatient, cancel := context.WithCancel(kv.MaybeNested(ctx))
		cancel()
		return errors.Join(err, store.View(impatient, func(kv.Tx) error { return nil }))
	})
	if err != nil {
		t.Error(err)
	}
}
