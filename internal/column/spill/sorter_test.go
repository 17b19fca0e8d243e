package spill

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"lakefs-mount/internal/column/batch"
)

func TestSortingFromSeveralGoroutines(t *testing.T) {
	for _, sizes := range []Sizes{DefaultSizes, {RunBytes: 4000, HeldBytes: 9000, FanIn: 3}, {RunBytes: 1, FanIn: 2}} {
		s := &Sorter{Dir: t.TempDir(), Sizes: sizes}
		defer s.Close()
		added := make([][]string, 3)
		var adding sync.WaitGroup
		for worker := range added {
			adding.Go(func() {
				var b Buffer
				rng := rand.New(rand.NewPCG(uint64(worker), 0))
				for i := range 500 {
					// Keys tie in their first eight bytes, or differ only by trailing zeros.
					key := fmt.Sprint(strings.Repeat("k", rng.IntN(3)*9), rng.IntN(50), "|", worker, i/3, strings.Repeat("\x00", i%3))
					value := strings.Repeat(key, rng.IntN(3)+rng.IntN(100)/99*readBytes)
					b.Add([]byte(key), []byte(value))
					if added[worker] = append(added[worker], key+"="+value); s.IsFull(&b) || i == 499 || rng.IntN(100) == 0 {
						if err := s.AddBuffer(&b); err != nil {
							t.Error(err)
						}
					}
				}
			})
		}
		adding.Wait()
		var keys, records []string
		err := s.Each(func(key, value []byte) error {
			keys, records = append(keys, string(key)), append(records, fmt.Sprintf("%s=%s", key, value))
			return nil
		})
		slices.Sort(records)
		if want := slices.Sorted(slices.Values(slices.Concat(added...))); err != nil || !slices.IsSorted(keys) || !slices.Equal(records, want) {
			t.Errorf("with %+v, %d records come back as %d, sorted: %t, %v", sizes, len(want), len(records), slices.IsSorted(keys), err)
		}
	}
}

func TestReadingAheadKeepsTheOrderAndStopsAtAnError(t *testing.T) {
	const records = 30_000 // several blocks
	failure := errors.New("enough")
	for _, failAt := range []int{0, records / 2, records - 1, records} {
		s := &Sorter{Dir: t.TempDir(), Sizes: Sizes{RunBytes: 100 << 10, FanIn: 100}}
		defer s.Close()
		for i := range records {
			key := fmt.Appendf(nil, "%08d", i*7919%records)
			if err := s.Add(key, slices.Concat(key, key)); err != nil {
				t.Fatal(err)
			}
		}
		seen := 0
		err := s.Each(func(key, value []byte) error {
			if want := fmt.Sprintf("%08d", seen); string(key) != want || string(value) != want+want {
				t.Fatalf("record %d is %s=%s", seen, key, value)
			}
			if seen++; seen > failAt {
				return failure
			}
			return nil
		})
		if seen != min(failAt+1, records) || errors.Is(err, failure) != (failAt < records) {
			t.Errorf("a visit that fails at %d sees %d records, and gives %v", failAt, seen, err)
		}
	}
}

func BenchmarkSort(b *testing.B) {
	const records = 500_000
	for name, sizes := range map[string]Sizes{"in memory": DefaultSizes, "on disk": {RunBytes: 1 << 20, FanIn: 1024}} {
		b.Run(name, func(b *testing.B) {
			dir, key, value := b.TempDir(), make([]byte, 8), make([]byte, 24)
			b.SetBytes(int64(records * (len(key) + len(value))))
			for b.Loop() {
				s, rng := &Sorter{Dir: dir, Sizes: sizes}, rand.New(rand.NewPCG(1, 2))
				for range records {
					if err := s.Add(binary.BigEndian.AppendUint64(key[:0], rng.Uint64()), value); err != nil {
						b.Fatal(err)
					}
				}
				if err := s.Each(func(_, _ []byte) error { return nil }); err != nil {
					b.Fatal(err)
				}
				s.Close()
			}
		})
	}
}

func TestColumnsComeBackFromAFile(t *testing.T) {
	f := File{Dir: t.TempDir()}
	defer f.Close()
	var put [][]batch.Column
	var extents []Extent
	for _, size := range []int{0, 5, bufferBytes, 7} { // the large one flushes the buffer
		text, number := batch.Column{MaxDef: 2, Repeated: true}, batch.Column{Width: 4}
		text.AppendEntry(0, 2)
		text.AppendValue([]byte(strings.Repeat("x", size)))
		text.AppendEntry(1, 1)
		number.AppendEntry(0, 0)
		number.AppendValue(batch.AppendInt(nil, int64(size), 4))
		extent, err := f.Put(text, number)
		if err != nil {
			t.Fatal(err)
		}
		put, extents = append(put, []batch.Column{text, number}), append(extents, extent)
	}
	var buffer []byte
	for i, extent := range slices.Backward(extents) {
		got := []batch.Column{{MaxDef: 2, Repeated: true}, {Width: 4}}
		if err := f.Get(extent, &buffer, got); err != nil {
			t.Fatal(err)
		}
		for leaf, want := range put[i] {
			if c := &got[leaf]; c.Values() != 1 || !slices.Equal(c.Value(0), want.Value(0)) || !slices.Equal(c.Def, want.Def) || !slices.Equal(c.Rep, want.Rep) {
				t.Errorf("column %d of extent %d comes back differently", leaf, i)
			}
		}
	}
}

func TestBytesComeBackFromMemoryAndFromDisk(t *testing.T) {
	f := File{Dir: t.TempDir(), BufferBytes: 8}
	defer f.Close()
	texts := []string{"", "abc", "defg", "h", "longer than the buffer", "", "ij", ""}
	for _, text := range texts {
		if err := f.Append([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	if f.written == 0 || len(f.pending) == 0 {
		t.Fatalf("%d bytes are on disk and %d in memory; want some of each", f.written, len(f.pending))
	}
	var offset int64
	for _, want := range texts {
		got := make([]byte, len(want))
		if err := f.ReadAt(got, offset); err != nil || string(got) != want {
			t.Errorf("at %d: got %q, %v; want %q", offset, got, err, want)
		}
		offset += int64(len(want))
	}
}
