package keyindex

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/local"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func writeRun(t testing.TB, pending *storage.Pending, entries map[string]Entry) []manifest.IndexRun {
	return must(Write(t.Context(), pending, func(w *Writer) (err error) {
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			err = errors.Join(err, w.Add([]byte(key), new(entries[key])))
		}
		return err
	}))
}

// keyOf makes some keys as long as they may be, so that trees grow tall.
func keyOf(n int) string {
	if n%50 == 0 {
		return fmt.Sprintf("%d%0*d", n, MaxBytes-10, 0)
	}
	return fmt.Sprint(n)
}

func TestRunsAgainstAMap(t *testing.T) {
	const keys = 3000
	rng, pending := rand.New(rand.NewPCG(1, 1)), storage.NewPending(t.Context(), local.Store(t.TempDir()), "t")
	defer pending.Discard(t.Context())
	isLive := func(e Entry) (bool, error) { return e.IsTombstone() || e.Row%4 > 0, t.Context().Err() }
	counts := func(e Entry, found bool) bool { return found && must(isLive(e)) }
	var runs []manifest.IndexRun
	var all []string
	for n := range keys {
		all = append(all, keyOf(n))
	}
	slices.Sort(all)

	model, tallest := map[string]Entry{}, 0
	for seq := range int64(120) {
		entries := map[string]Entry{}
		for range 1 + rng.IntN(10)*rng.IntN(1+rng.IntN(10)/9*300) {
			e := Entry{Seq: seq + 1, Row: rng.Uint32(), Digest: rng.Uint32(), Order: []byte(keyOf(rng.IntN(keys)))}
			if rng.IntN(4) == 0 {
				e = Entry{Version: seq, Order: e.Order}
			}
			entries[keyOf(rng.IntN(keys))] = e
		}
		maps.Copy(model, entries)
		if runs = must(MergeNewest(t.Context(), pending, append(writeRun(t, pending, entries), runs...), isLive)); len(runs) > 12 {
			t.Fatalf("%d writes leave %d runs", seq, len(runs))
		}
		index, skipped := must(Open(t.Context(), pending, runs)), rng.IntN(40)
		for _, key := range all {
			if rng.IntN(1+skipped) > 0 {
				continue
			}
			got, found, err := index.Find([]byte(key))
			want, exists := model[key]
			if err != nil || counts(got, found) != counts(want, exists) || found && !reflect.DeepEqual(got, want) {
				t.Fatalf("after write %d, %.20q leads to file %d, %t, %v; want %d, %t", seq, key, got.Seq, found, err, want.Seq, exists)
			}
		}
		if tallest = max(tallest, runs[0].Height); index.Close() != nil {
			t.Fatal("cannot close")
		}
	}
	if tallest < 3 {
		t.Errorf("the tallest tree has only %d levels", tallest)
	}
}

func TestDamageAnywhereIsFound(t *testing.T) {
	dir := t.TempDir()
	pending, entries := storage.NewPending(t.Context(), local.Store(dir), "t"), map[string]Entry{}
	for n := range 1000 {
		entries[fmt.Sprint(n)] = Entry{Seq: 1, Row: uint32(n)}
	}
	runs := writeRun(t, pending, entries)
	path := filepath.Join(dir, runs[0].Object)
	good := must(os.ReadFile(path))
	for at := len(good) - 1; at >= 0; at -= 37 {
		bad := slices.Clone(good)
		bad[at] ^= 4
		if err := os.WriteFile(path, bad, 0o666); err != nil {
			t.Fatal(err)
		}
		_, err := MergeNewest(t.Context(), pending, slices.Repeat(runs, 4), func(Entry) (bool, error) { return false, nil })
		if err == nil || !strings.Contains(err.Error(), "checksum") {
			t.Fatalf("a flipped bit at %d gives %v", at, err)
		}
	}
}

func TestReadingAheadFollowsTheDensityOfKeys(t *testing.T) {
	const keys = 200_000
	pending := storage.NewPending(t.Context(), local.Store(t.TempDir()), "t")
	key := func(n int) []byte { return fmt.Appendf(nil, "%08d", n) }
	runs := must(Write(t.Context(), pending, func(w *Writer) (err error) {
		for n := 0; n < keys && err == nil; n++ {
			err = w.Add(key(n), &Entry{Seq: 1, Row: uint32(n)})
		}
		return err
	}))
	for _, c := range []struct{ step, mostReads, mostBytes int64 }{{100, 30, runs[0].Size * 11 / 10}, {keys / 20, 30, 30 * blockBytes}} {
		index := must(Open(t.Context(), pending, runs))
		counted := &countingObject{Object: index.cursors[0].object.Object}
		index.cursors[0].object.Object = counted
		for n := 0; n < keys; n += int(c.step) {
			if e, found, err := index.Find(key(n)); !found || e.Row != uint32(n) {
				t.Fatalf("key %d leads to row %d, %t, %v", n, e.Row, found, err)
			}
		}
		if err := index.Close(); err != nil || counted.reads.Load() > c.mostReads || counted.bytes.Load() > c.mostBytes {
			t.Errorf("every %dth key takes %d reads of %d bytes, %v", c.step, counted.reads.Load(), counted.bytes.Load(), err)
		}
	}
}

type countingObject struct {
	storage.Object
	reads, bytes atomic.Int64
}

func (o *countingObject) ReadAt(data []byte, offset int64) (int, error) {
	o.reads.Add(1)
	o.bytes.Add(int64(len(data)))
	return o.Object.ReadAt(data, offset)
}

const benchmarkKeys = 400_000

// interleavedRuns returns four runs that share the keys below benchmarkKeys.
func interleavedRuns(b *testing.B) (pending *storage.Pending, runs []manifest.IndexRun) {
	pending = storage.NewPending(b.Context(), local.Store(b.TempDir()), "t")
	for first := range 4 {
		entries := map[string]Entry{}
		for n := first; n < benchmarkKeys; n += 4 {
			entries[fmt.Sprintf("%08d", n)] = Entry{Seq: 1, Row: uint32(n)}
		}
		runs = append(runs, writeRun(b, pending, entries)...)
	}
	return pending, runs
}

func BenchmarkFind(b *testing.B) {
	pending, runs := interleavedRuns(b)
	var key []byte
	for b.Loop() {
		index := must(Open(b.Context(), pending, runs))
		for n := 0; n < benchmarkKeys; n += 101 {
			key = fmt.Appendf(key[:0], "%08d", n)
			if e, _, err := index.Find(key); e.Row != uint32(n) || err != nil {
				b.Fatalf("the key %d gives %+v, %v", n, e, err)
			}
		}
		must(0, index.Close())
	}
}

func BenchmarkMerge(b *testing.B) {
	pending, runs := interleavedRuns(b)
	for b.Loop() {
		if merged := must(MergeAll(b.Context(), pending, runs, func(Entry) (bool, error) { return true, nil })); merged[0].Entries != benchmarkKeys {
			b.Fatalf("the merged run is %+v", merged)
		}
	}
}
