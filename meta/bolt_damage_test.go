package meta

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/storage"
	"lakefs-mount/meta/kv"
)

// victim is a store whose file is damaged again and again.
type victim struct {
	*BoltStore
	whole   []byte
	entries map[string]string
}

// caught fails the test unless err is nil or damage that a check has found. A recovered panic means that one is missing.
func caught(t *testing.T, what string, err error) bool {
	t.Helper()
	if err != nil && (!errors.Is(err, storage.ErrDamaged) || strings.Contains(err.Error(), "bug")) {
		t.Fatalf("%s: %v", what, err)
	}
	return err != nil
}

func (v victim) overwrite(t *testing.T, at int, with []byte) {
	file, err := os.OpenFile(v.path, os.O_WRONLY, 0)
	check(t, err)
	_, err = file.WriteAt(with, int64(at))
	check(t, errors.Join(err, file.Close()))
}

// try changes one byte, uses the store, and restores it. It reports whether Verify and a scan found damage.
func (v victim) try(t *testing.T, at int, to byte) (verified, scanned bool) {
	t.Helper()
	what := fmt.Sprintf("with %#x at byte %d of page %d", to, at%pageBytes, at/pageBytes)
	v.overwrite(t, at, []byte{to})
	defer v.overwrite(t, 0, v.whole)

	verified = caught(t, what, v.Verify(t.Context()))
	entries, err := entriesOf(t.Context(), v)
	scanned = caught(t, what, err)
	// An entry that differs fails its checksum, but nothing would tell that one is missing.
	if !verified && (scanned || len(entries) != len(v.entries)) {
		t.Fatalf("%s: Verify passes, but a scan gives %d entries, %v", what, len(entries), err)
	}
	intact := maps.Equal(entries, v.entries)
	caught(t, what, v.View(t.Context(), func(tx kv.Tx) error {
		for i := at % 7; i < tallEntries; i += 7 {
			value, err := tx.Get([]byte(longKey(i)))
			if !caught(t, what, err) && intact && string(value) != v.entries[longKey(i)] {
				t.Fatalf("%s: entry %d is %.20q", what, i, value)
			}
		}
		return nil
	}))

	want := maps.Clone(entries)
	err = v.Update(t.Context(), func(tx kv.Tx) (err error) {
		for i := range 5 {
			key := longKey((at + i) % tallEntries)
			delete(want, key)
			err = errors.Join(err, tx.Delete([]byte(key)))
		}
		want["new"] = "1"
		return errors.Join(err, put(tx, "new", "1"))
	})
	if !caught(t, what, err) && !scanned {
		if got, err := entriesOf(t.Context(), v); err != nil || !maps.Equal(got, want) {
			t.Fatalf("%s: an Update has spread the damage, %v", what, err)
		}
	}
	return verified, scanned
}

func newVictim(t *testing.T) (victim, *layout) {
	store, whole := tallStore(t)
	entries, err := entriesOf(t.Context(), store)
	check(t, err)
	l := layoutOf(whole)
	if l.height != 3 {
		t.Fatalf("the tree has height %d", l.height)
	}
	return victim{store, whole[:(slices.Max(slices.Concat(l.live, l.free, []int{l.freelist / pageBytes}))+2)*pageBytes], entries}, l
}

func TestAFlippedByteIsFoundAndDoesNoHarm(t *testing.T) {
	v, l := newVictim(t)
	refused := func(at int, to byte) {
		t.Helper()
		if verified, scanned := v.try(t, at, to); !verified || !scanned {
			t.Errorf("with %#x at byte %d, Verify fails: %t; a scan fails: %t", to, at, verified, scanned)
		}
	}
	links := slices.Sorted(maps.Keys(l.links))
	for _, at := range links {
		path := l.links[at]
		for _, ancestor := range path {
			refused(at, byte(ancestor))
		}
		if len(path) == 1 { // to its own first grandchild
			refused(at, v.whole[int(v.whole[at])*pageBytes+24])
		}
	}
	for _, id := range l.free { // to an older version of the same page
		for _, at := range links {
			if old, now := page(v.whole[id*pageBytes:]), page(v.whole[int(v.whole[at])*pageBytes:]); old.wellFormed(0) &&
				old.count() > 0 && bytes.Equal(old.key(0), now.key(0)) {
				refused(at, byte(id))
			}
		}
	}
	for i, id := range l.free { // a live page is free, and the list still in order
		if slices.Contains(l.live, id+1) {
			refused(l.freelist+16+8*i, byte(id+1))
		}
	}

	random := rand.New(rand.NewPCG(1, 2))
	for i := range 250 {
		at := l.headers[random.IntN(len(l.headers))]
		if i%5 == 0 {
			at = random.IntN(len(v.whole))
		}
		v.try(t, at, v.whole[at]^1<<random.IntN(8))
	}
}

func TestDamageIsNotCopied(t *testing.T) {
	v, l := newVictim(t)
	// The bucket starts at one of its own leaves, which only a walk of the whole file can tell.
	at := bytes.LastIndex(v.whole, native.AppendUint64([]byte("lake"), uint64(l.live[0])))
	v.overwrite(t, at+len("lake"), []byte{byte(l.live[2])})
	_, copyErr := New(v.BoltStore).CopyTo(t.Context(), t.TempDir())
	if !caught(t, "CopyTo", copyErr) || !caught(t, "Scrub", v.Scrub(t.Context())) {
		t.Error("a part of the entries passes for all")
	}
}

// The checks rest on how bbolt lays pages out, so this is what fails if a new release does it otherwise.
func TestSoundFilesPassEveryCheck(t *testing.T) { churn(t, 1, 25) }

func churn(t *testing.T, seed uint64, commits int) {
	const keys = 300
	store, model := newStore(t), map[string]string{}
	random := rand.New(rand.NewPCG(seed, 0))
	for range commits {
		check(t, store.Update(t.Context(), func(tx kv.Tx) (err error) {
			from, deleting := random.IntN(keys)-keys/4, random.IntN(2) == 0
			for i := range random.IntN(keys) {
				if key := longKey(max(from+i, 0) % keys); deleting {
					delete(model, key)
					err = errors.Join(err, tx.Delete([]byte(key)))
				} else {
					model[key] = strings.Repeat("v", 1+random.IntN(1<<random.IntN(14)))
					err = errors.Join(err, put(tx, key, model[key]))
				}
			}
			count := 0
			err = errors.Join(err, tx.Scan(nil, nil, func(_, _ []byte) error { count++; return nil }))
			if count != len(model) {
				t.Errorf("a scan gives %d entries; want %d", count, len(model))
			}
			return err
		}))
		check(t, store.Verify(t.Context()))
	}
	wantEntries(t, store, model)
}
