package meta

import (
	"os"
	"slices"
	"testing"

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
