package view

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
)

// mergedChunk is a column chunk, or all the chunks of a pack, whose bytes are made when they are read.
type mergedChunk struct {
	size  int64
	merge mergeFunc
	// measurement is set if the bytes were made once before, to learn their size. Other chunks are slots, which are cheap to fill.
	measurement *measurement

	wasRead, wasReadWhole atomic.Bool
}

// mergeFunc returns a chunk's bytes, the same each time. object is the stored file, or nil for a pack.
type mergeFunc func(ctx context.Context, object storage.Object) ([]byte, error)

// measurement is what is remembered of a chunk that could not be given a slot.
type measurement struct {
	outline  parquetio.Outline
	size     int64
	checksum uint64
}

func (*measurement) Bytes() int { return 640 }

func (m *measurement) chunk(merge mergeFunc) *mergedChunk {
	return &mergedChunk{size: m.size, measurement: m, merge: func(ctx context.Context, object storage.Object) ([]byte, error) {
		data, err := merge(ctx, object)
		if err == nil && xxh3.Hash(data) != m.checksum {
			err = errors.New("rows that were merged again came out as other bytes; mount the lake again")
		}
		return data, err
	}}
}

// on returns the same file, read from an object that has been opened again.
func (s *storedFile) on(object storage.Object) *storedFile {
	same := *s
	same.object, same.File = object, s.On(object)
	return &same
}

func (s *storedFile) merger(kept *keptGroup, slot *parquetio.Slot) mergeFunc {
	return func(ctx context.Context, object storage.Object) (merged []byte, err error) {
		stored, _ := kept.Size(slot.Leaf())
		err = withinBudget(ctx, stored+2*slot.Size(), func() error {
			merged, err = slot.Merge(object, kept.spans())
			return err
		})
		return merged, s.on(object).explain(err)
	}
}

func (s *storedFile) rewriter(kept *keptGroup, leaf int) mergeFunc {
	return func(ctx context.Context, object storage.Object) (rewritten []byte, err error) {
		reopened := s.on(object)
		stored, decoded := kept.Size(kept.plan[leaf].Source)
		err = withinBudget(ctx, 3*stored+2*decoded, func() error {
			chunks, err := reopened.RowGroup(kept.number).Rewrite(kept.chunkSpecs(func(other int) bool { return other == leaf }), kept.spans())
			if err == nil {
				rewritten = chunks[0].Bytes()
			}
			return err
		})
		return rewritten, reopened.explain(err)
	}
}

func (g *groupLayout) isMeasured(leaf int) bool { return g.slots[leaf] == nil && g.isRewritten(leaf) }

// needsReading reports whether the group's metadata cannot be had from the stored footer.
func (g *groupLayout) needsReading() bool {
	for leaf, slot := range g.slots {
		if g.isMeasured(leaf) || slot != nil && slot.NeedsCount() {
			return true
		}
	}
	return false
}

// measure reads what a group's metadata needs. A measurement is remembered by the kept rows and by how the leaf is made. So it
// serves every version that needs the same, also after a commit that spares the row group, or that adds or renames a column.
func (s *storedFile) measure(ctx context.Context, g *groupLayout) error {
	cache, keep := s.projection.table.Cache, g.spans()
	identity := fmt.Appendf(nil, "%s %x %d %x ", s.blob.Object, s.blob.Checksum, g.number, xxh3.Hash128(unsafecast.Slice[byte](keep)).Bytes())
	keyOf := func(leaf int) xxh3.Uint128 { return xxh3.Hash128(g.plan[leaf].AppendIdentity(identity)) }
	return s.withinBudget(ctx, g.RowGroup, func() error {
		for _, part := range g.parts() {
			var missing []int
			chunks, err := g.Rewrite(g.chunkSpecs(func(leaf int) (isMissing bool) {
				if isIn(part, leaf) && g.isMeasured(leaf) {
					if g.measured[leaf], _ = cache.measurements.Find(0, keyOf(leaf)); g.measured[leaf] == nil {
						missing, isMissing = append(missing, leaf), true
					}
				}
				return isMissing
			}), keep)
			if err != nil {
				return err
			}
			for i, chunk := range chunks {
				g.measured[missing[i]] = cache.keep(keyOf(missing[i]), chunk.Outline, chunk.Bytes())
			}
		}
		for _, slot := range g.slots {
			if slot != nil && slot.NeedsCount() {
				if err := slot.Count(s.object, keep); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
