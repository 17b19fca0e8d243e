package versions

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"lakefs-mount/internal/write/writetest"
	"lakefs-mount/schema"
)

// randomStep returns a write that suits a table with the columns of TestCloneActsAsItsSourceRestored, or that it refuses.
func randomStep(rng *rand.Rand) (name string, step func(context.Context, *Table) (Result, error)) {
	var rows []string
	for range 1 + rng.IntN(4) {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"ts":%d,"v":%d,"op":%q}`, rng.IntN(8), rng.IntN(3), rng.IntN(2), []string{"u", "u", "u", "d"}[rng.IntN(4)]))
	}
	alters := []string{"type id=int64", "type id=decimal(20,1)", "type id=int32", "type ts=decimal(12,1)", "type v=string", "type v=int64", "drop w", "add w int64"}
	switch n := rng.IntN(10); {
	case n < 3:
		text := alters[rng.IntN(len(alters))]
		return text, func(ctx context.Context, t *Table) (Result, error) {
			return t.Alter(ctx, writetest.Alteration(text).Alterations, WriteOptions{})
		}
	case n == 3:
		return "compact", func(ctx context.Context, t *Table) (Result, error) {
			return t.Compact(ctx, CompactOptions{SortBy: []string{"id"}})
		}
	}
	return fmt.Sprint(rows), func(ctx context.Context, t *Table) (Result, error) {
		inputs := jsonInputs(strings.Join(rows, "\n"))
		return t.Upsert(ctx, inputs, UpsertOptions{OpColumn: "op"})
	}
}

// TestCloneActsAsItsSourceRestored clones a random version, restores the source to it, and expects the same of both from then on.
func TestCloneActsAsItsSourceRestored(t *testing.T) {
	eachSeed(t, inFullOrShort[uint64](6, 1), func(t *testing.T, seed uint64, lake *Lake) {
		ctx, rng := t.Context(), rand.New(rand.NewPCG(seed, 0))
		options := CreateOptions{Schema: must(schema.Parse("id int32, ts int32, v int64, w int64")), Key: []string{"id"}, Precombine: []string{"ts"}}
		must(lake.Create(ctx, "t0", jsonInputs(`{"id":0,"ts":0,"v":0,"w":1}`+"\n"+`{"id":1,"ts":0,"v":0,"w":1}`), options))
		source := must(lake.Table(ctx, "t0"))
		for range 8 {
			_, step := randomStep(rng)
			_, _ = step(ctx, source) // some alterations do not suit the table
		}
		for round := 1; round <= 3; round++ { // each clone is the next source
			head := must(source.Info(ctx)).Version
			version, name := fmt.Sprint(head-rng.Int64N(min(head+1, 3))), fmt.Sprint("t", round)
			must(lake.Clone(ctx, name, source, version, WriteOptions{}))
			clone, first := must(lake.Table(ctx, name)), readRows(t, lake, source.Name()+"/v"+version)
			if n := len(readFolder(t, lake, name+"/changes/..0")); n != len(first) || len(readFolder(t, lake, name+"/incremental/..0")) != n {
				t.Fatalf("v0 of %s has %d changes for the rows %v", name, n, first)
			}
			start := must(source.Restore(ctx, version, WriteOptions{})).Version
			for range 6 {
				text, step := randomStep(rng)
				want, wantErr := step(ctx, source)
				got, err := step(ctx, clone)
				if (err == nil) != (wantErr == nil) || got.Inserted != want.Inserted || got.Updated != want.Updated || got.Deleted != want.Deleted || got.Stale != want.Stale {
					t.Fatalf("%s gives %+v, %v on %s, but %+v, %v on its source", text, got, err, name, want, wantErr)
				}
				if got, want := sorted(readFolder(t, lake, name+"/latest")), sorted(readFolder(t, lake, source.Name()+"/latest")); !slices.Equal(got, want) {
					t.Fatalf("after %s, %s has %v, but its source %v", text, name, got, want)
				}
			}
			for _, folder := range []string{"changes", "incremental"} {
				got, want := readFolder(t, lake, name+"/"+folder+"/0.."), readFolder(t, lake, fmt.Sprintf("%s/%s/%d..", source.Name(), folder, start))
				if len(got) != len(want) {
					t.Fatalf("%s/ of %s has %v, but that of its source %v", folder, name, got, want)
				}
			}
			expectSound(t, lake)
			undone := must(clone.Restore(ctx, "0", WriteOptions{}))
			if got := readRows(t, lake, name+"/latest"); !slices.Equal(sorted(got), sorted(first)) {
				t.Fatalf("restored, %s has %v, want %v", name, got, first)
			}
			if round%2 == 0 && !undone.Unchanged {
				must(clone.Restore(ctx, fmt.Sprint(undone.Version-1), WriteOptions{}))
			}
			source = clone
		}
		expectSound(t, lake)
	})
}
