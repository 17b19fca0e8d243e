package view

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio"
)

// Block is a run of commits whose changes are served together. Its length is a power of two
// that divides First, so overlapping ranges have files in common.
type Block struct{ First, Commits int64 }

const maxBlockCommits = 1024

// Blocks covers the commits from first to last with as few blocks as it can.
func Blocks(first, last int64) (blocks []Block) {
	for first <= last {
		b := Block{first, maxBlockCommits}
		for b.First%b.Commits != 0 || b.Last() > last {
			b.Commits /= 2
		}
		blocks, first = append(blocks, b), b.Last()+1
	}
	return blocks
}

// Last returns the block's newest commit.
func (b Block) Last() int64 { return b.First + b.Commits - 1 }

// A selection below the first two bounds joins its neighbours in a pack. The other two bound a pack to a row group's worth.
const (
	packedRows, packedBytes       = 16 << 10, 2 << 20
	packGroupRows, packGroupBytes = 128 << 10, 16 << 20
)

// ServeChanges returns the files that show a block's changes. Each file has changes of one partition, in the order of their commits.
func (p *Projection) ServeChanges(b Block, changes []manifest.Selection) []*ServedFile {
	files := p.pack(changes)
	for i, file := range files {
		file.number = fmt.Sprintf("%010d-%d-%05d", b.First, b.Commits, i)
	}
	return files
}

// pack returns files, with no numbers yet, that show some changes.
func (p *Projection) pack(changes []manifest.Selection) (files []*ServedFile) {
	type pack struct {
		*ServedFile
		count, bytes int64
	}
	open := map[string]*pack{}
	for _, change := range changes {
		partition := p.Partition(&change.File).Key()
		bytes := int64(float64(change.File.Size) * float64(change.Rows) / float64(change.File.Rows))
		isSmall := change.Rows < packedRows && bytes < packedBytes
		served := open[partition]
		if served == nil || !isSmall {
			served = &pack{ServedFile: &ServedFile{projection: p}}
			files, open[partition] = append(files, served.ServedFile), served
		}
		served.rows, served.count, served.bytes = append(served.rows, change), served.count+change.Rows, served.bytes+bytes
		if !isSmall || served.count >= packGroupRows || served.bytes >= packGroupBytes {
			delete(open, partition)
		}
	}
	return files
}

func (s *ServedFile) writePack(ctx context.Context, scratchDir string, file *parquetio.Writer) error {
	return s.scanPack(ctx, scratchDir, packGroupRows, func(b *batch.Batch) error { return file.WriteBatch(s.projection.Layout, b) })
}

// scanPack visits a pack's rows in the order of its selections, in batches of at most maxRows.
func (s *ServedFile) scanPack(ctx context.Context, scratchDir string, maxRows int, visit func(*batch.Batch) error) error {
	rows := &spill.Sorter{Dir: scratchDir, Sizes: spill.DefaultSizes}
	defer rows.Close()
	byObject := map[string][]int{}
	for i := range s.rows {
		byObject[s.rows[i].File.Object] = append(byObject[s.rows[i].File.Object], i)
	}
	wants := func(selections []int) (wants []storage.Want) {
		for _, i := range selections[1:] {
			wants = append(wants, Bitmaps.Selection(s.rows[i])...)
		}
		return append(wants, SomeColumns.Selection(s.rows[selections[0]])...)
	}
	for _, selections := range storage.Prefetching(ctx, s.projection.table.Store, slices.Collect(maps.Values(byObject)), wants) {
		if err := s.fetchSelections(ctx, selections, rows); err != nil {
			return err
		}
	}

	commits := make([][][]byte, len(s.rows))
	for i := range commits {
		commits[i] = s.projection.kind.values(&s.rows[i])
	}
	out := batch.Assembler{Batch: s.projection.Layout.NewBatch(), Columns: s.projection.stored.Columns, MaxRows: maxRows, MaxBytes: packGroupBytes, Emit: visit}
	err := rows.Each(func(key, row []byte) error {
		addCommitValues(out.Batch, commits[binary.BigEndian.Uint32(key)], 1)
		return out.Add(row)
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

// fetchSelections fetches the rows of some selections of one stored file. It reads the file once, however many commits changed its rows.
func (s *ServedFile) fetchSelections(ctx context.Context, selections []int, into *spill.Sorter) error {
	return s.projection.withStoredFile(ctx, &s.rows[selections[0]].File, func(stored *storedFile) error {
		var wanted []uint64 // a row's index in the high half, and its selection in the low half
		for _, i := range selections {
			indexes, err := stored.selected(ctx, &s.rows[i])
			if err != nil {
				return err
			}
			for _, index := range indexes.list(stored.heldRows()) {
				wanted = append(wanted, uint64(index)<<32|uint64(i))
			}
		}
		slices.Sort(wanted)
		indexes := make([]uint32, len(wanted))
		for i, w := range wanted {
			indexes[i] = uint32(w >> 32)
		}
		keyOf := func(dst []byte, i int) []byte { return binary.BigEndian.AppendUint64(dst, wanted[i]<<32|wanted[i]>>32) }
		return stored.fetch(ctx, indexes, keyOf, into)
	})
}
