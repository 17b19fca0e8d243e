package view

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
)

// layOut builds the extent map of a file that may differ from its stored file.
func (s *ServedFile) layOut(ctx context.Context) (*extentMap, error) {
	m := new(extentMap)
	if isWhole, err := s.isWhole(ctx); err != nil {
		return nil, err
	} else if isWhole {
		return m, s.linkWhole(ctx, m)
	} else if s.isPack() {
		return m, s.linkPack(ctx, m)
	}
	file := parquetio.NewWriter(m)
	size, isPromised, err := s.promisedSize(ctx)
	if err == nil && len(s.rows) > 0 {
		err = s.withRows(ctx, func(stored *storedFile, indexes indexSet) error {
			return s.linkGroups(ctx, m, file, stored, indexes, isPromised)
		})
	}
	if err != nil {
		return nil, err
	}
	if m.size == 0 || !isPromised && !m.hasSlots() { // then the bytes are those of an export
		_, err = file.Close(s.projection.footer)
		return m, err
	}
	file.DropEntries()
	footer, err := file.Footer(s.projection.footer)
	gap := gapBeforeFooter(m.size)
	if isPromised {
		if gap = size - m.size - int64(len(footer)); gap < 0 {
			return nil, BlobError(&s.rows[0].File.Blob, errors.New("its rows need more room than the manifest states"))
		}
	}
	m.addZeros(gap)
	_, _ = m.Write(footer) // it never fails
	return m, err
}

// gapBeforeFooter returns how many unused bytes follow a file's chunks. Readers look for the footer in the last 16 to 256 KiB, so
// without a gap they would have the last chunks merged. In a small file, that does not matter.
func gapBeforeFooter(chunkBytes int64) int64 {
	const smallBytes, share, mostBytes = 128 << 10, 32, 256 << 10
	if chunkBytes <= smallBytes {
		return 0
	}
	return min(chunkBytes/share, mostBytes)
}

// linkWhole maps a whole external file. It asks the object for its size, as the recorded Size of a file that is made on demand is only an estimate.
func (s *ServedFile) linkWhole(ctx context.Context, m *extentMap) error {
	object, err := OpenBlob(ctx, &s.rows[0].File.Blob, s.projection.table.Store)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	m.addStored(0, object.Size())
	m.footer, err = parquetio.FooterChecksum(object, object.Size())
	return BlobError(&s.rows[0].File.Blob, err)
}

// packing bounds how many packs are written at once. It is separate from budget, as writing a pack also takes from budget.
var packing = make(chan struct{}, 2)

// linkPack maps a pack as one merged chunk and a footer. Only encoding the pack tells its size.
func (s *ServedFile) linkPack(ctx context.Context, m *extentMap) error {
	encode := func(ctx context.Context) (chunks, footer []byte, err error) {
		packing <- struct{}{}
		defer func() { <-packing }()
		var out bytes.Buffer
		file := parquetio.NewWriter(&out)
		if err = s.writePack(ctx, s.projection.table.Cache.scratchDir(), file); err == nil {
			footer, err = file.Footer(s.projection.footer)
		}
		return out.Bytes(), footer, err
	}
	chunks, footer, err := encode(ctx)
	if err != nil {
		return err
	}
	m.addMerged(s.projection.table.Cache.keep(xxh3.Hash128(s.identity()), parquetio.Outline{}, chunks).chunk(func(ctx context.Context, _ storage.Object) ([]byte, error) {
		chunks, _, err := encode(ctx)
		return chunks, err
	}))
	_, err = m.Write(footer)
	return err
}

// groupLayout is a kept row group, with the chunks that differ from the stored ones. Both slices are by projected leaf.
type groupLayout struct {
	*keptGroup
	slots    []*parquetio.Slot
	measured []*measurement
}

// linkGroups maps the row groups of a stored file. A chunk with all its rows is a range of the stored object, and a chunk that
// has lost rows gets a slot. Any other chunk must be rewritten now, to be measured.
func (s *ServedFile) linkGroups(ctx context.Context, m *extentMap, file *parquetio.Writer, stored *storedFile, indexes indexSet, isPromised bool) error {
	const chunkBytes = 1200 // of a parsed footer and a slot
	m.stored, m.footer = stored.File, stored.blob.Checksum
	m.heldBytes = chunkBytes*stored.NumLeaves()*stored.NumRowGroups() + int(indexes.listed.GetSizeInBytes())
	groups := stored.slotted(indexes)
	if !isPromised {
		dropOversizedSlots(groups)
	}
	dropCodecs(groups)
	commits, err := s.newCommitWriter(ctx, stored)
	if err == nil {
		unknown := slices.DeleteFunc(slices.Clone(groups), func(g *groupLayout) bool { return !g.needsReading() })
		err = base.Parallel(ctx, len(unknown), runtime.GOMAXPROCS(0), func(ctx context.Context, i int) error { return stored.measure(ctx, unknown[i]) })
	}
	for i := 0; i < len(groups) && err == nil; i++ {
		if err = s.linkGroup(m, file, stored, groups[i]); err == nil {
			err = commits.write(file, groups[i].keptGroup)
		}
	}
	return err
}

// slotted returns the row groups that have any of the row indexes, with a slot for each chunk that can have one.
func (s *storedFile) slotted(indexes indexSet) (groups []*groupLayout) {
	rows, hasLostRows := make([]parquetio.KeptRows, s.NumRowGroups()), false
	for kept := range s.keptGroups(indexes) {
		groups = append(groups, &groupLayout{kept, make([]*parquetio.Slot, len(s.plan)), make([]*measurement, len(s.plan))})
		rows[kept.number] = parquetio.KeptRows{Count: kept.rows, Has: func(row int64) bool { return indexes.has(kept.start + uint32(row)) }}
		hasLostRows = hasLostRows || !kept.isWhole()
	}
	for leaf := 0; leaf < len(s.plan) && hasLostRows; leaf++ {
		if s.plan[leaf].Verbatim() {
			slots := s.Slots(s.plan[leaf].Source, rows)
			for _, g := range groups {
				g.slots[leaf] = slots[g.number]
			}
		}
	}
	return groups
}

// dropOversizedSlots keeps a file of well-compressed data from growing beyond maxGrowth, by having its worst chunks measured.
func dropOversizedSlots(groups []*groupLayout) {
	const smallSlotBytes = 1 << 10
	sizes := func(g *groupLayout, leaf int) (served, compact int64) {
		stored, _ := g.Size(g.plan[leaf].Source)
		if compact = int64(float64(stored) * float64(g.rows) / float64(g.Rows())); g.slots[leaf] != nil {
			return g.slots[leaf].Size(), compact
		}
		return compact, compact
	}
	var allServed, allCompact int64
	for _, g := range groups {
		for leaf := range g.plan {
			if !g.isAdded(leaf) {
				served, compact := sizes(g, leaf)
				allServed, allCompact = allServed+served, allCompact+compact
			}
		}
	}
	for i := 0; i < len(groups) && !isTolerable(allServed, allCompact); i++ {
		for leaf, slot := range groups[i].slots {
			if slot == nil {
				continue
			} else if served, compact := sizes(groups[i], leaf); served > maxGrowth*compact/2+smallSlotBytes {
				groups[i].slots[leaf] = nil
			}
		}
	}
}

// dropCodecs declares the columns that consist of slots to be uncompressed.
func dropCodecs(groups []*groupLayout) {
	for leaf := 0; len(groups) > 0 && leaf < len(groups[0].slots); leaf++ {
		if !slices.ContainsFunc(groups, func(g *groupLayout) bool { return g.slots[leaf] == nil }) {
			for _, g := range groups {
				g.slots[leaf].DropCodec()
			}
		}
	}
}

func (s *ServedFile) linkGroup(m *extentMap, file *parquetio.Writer, stored *storedFile, g *groupLayout) error {
	err := file.WriteRowGroup(g.rows, nil)
	for leaf := 0; leaf < len(g.plan) && err == nil; leaf++ {
		switch slot, measured := g.slots[leaf], g.measured[leaf]; {
		case g.isAdded(leaf):
			var added *parquetio.Chunk
			if added, err = g.added(leaf); err == nil {
				err = file.WriteChunks([]*parquetio.Chunk{added})
			}
		case slot != nil:
			err = file.Link(slot.Outline, func() { m.addMerged(&mergedChunk{size: slot.Size(), merge: stored.merger(g.keptGroup, slot)}) })
		case measured != nil:
			err = file.Link(measured.outline, func() { m.addMerged(measured.chunk(stored.rewriter(g.keptGroup, leaf))) })
		default:
			outline, offset := stored.Outline(g.number, g.plan[leaf].Source)
			err = file.Link(outline, func() { m.addStored(offset, outline.Size()) })
		}
	}
	return err
}
