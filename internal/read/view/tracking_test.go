package view

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/local"
)

func FuzzTrackingGivesBackEachPositionsRow(f *testing.F) {
	for seed := range uint64(40) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		ctx := t.Context()
		random := rand.New(rand.NewPCG(seed, 0))
		var built Tracking
		var want []TrackedRow
		for range 1 + random.IntN(6) {
			kind := TrackedKind{manifest.Birth{Write: math.MaxUint64 - random.Uint64N(2), File: 1, Replaces: manifest.Scope(seed % 4), Txn: seed}, random.Uint64N(2) << 62}
			first, rows := TrackedRow{kind, []uint32{0, 1, 2, 1 << 31, math.MaxUint32 - 9}[random.IntN(5)]}, 1+random.Uint32N(3)
			built.Add(first, rows)
			for i := range rows {
				want = append(want, TrackedRow{kind, first.Number + i})
			}
		}
		var f manifest.File
		pending := storage.NewPending(ctx, local.Store(t.TempDir()), "t")
		w := NewBitmapWriter(pending)
		if err := errors.Join(w.WriteTracking(ctx, &f, &built), w.Close()); err != nil {
			t.Fatal(err)
		}
		stored, err := ReadTracking(ctx, &f, pending)
		if err != nil {
			t.Fatal(err)
		}
		positions := roaring.New()
		for position := range want {
			if random.IntN(3) > 0 {
				positions.AddInt(position)
			}
		}
		left := positions.Clone()
		for run := range stored.Runs(positions) {
			for i := range run.Rows {
				if got := (TrackedRow{run.TrackedKind, run.Number + i}); !left.CheckedRemove(run.Position+i) || got != want[run.Position+i] {
					t.Fatalf("seed %d: position %d has %+v", seed, run.Position+i, got)
				}
			}
		}
		if !left.IsEmpty() {
			t.Fatalf("seed %d: no run has the positions %v", seed, left)
		}
	})
}
