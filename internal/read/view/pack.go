package view

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/internal/manifest"
	"lakefs-mount/parquetio"
)

// Block is a run of commits whose changes are shown together. Its length is a power
// of two that divides First, so that ranges which overlap have files in common.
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

// A selection below these bounds joins its neighbours in a pack, up to a row group's worth.
const (
	packedRows, packedBytes       = 16 << 10, 2 << 20
	packGroupRows, packGroupBytes = 128 << 10, 16 << 20
)

// ServeChanges shows the changes of a block. Each part has those of one partition, in the order of their commits.
func (s *Projection) ServeChanges(b Block, changes []manifest.Selection) (parts []*ServedFile) {
	type pack struct {
		*ServedFile
		count, bytes int64
	}
	open := map[string]*pack{}
	for _, change := range changes {
		partition := s.Partition(&change.File).Key()
		bytes := int64(float64(change.File.Size) * float64(change.Rows) / float64(change.File.Rows))
		isSmall := change.Rows < packedRows && bytes < packedBytes
		p := open[partition]
		if p == nil || !isSmall {
			p = &pack{ServedFile: &ServedFile{shape: s, number: fmt.Sprintf("%010d-%d-%05d", b.First, b.Commits, len(parts))}}
			parts, open[partition] = append(parts, p.ServedFile), p
		}
		p.rows, p.count, p.bytes = append(p.rows, change), p.count+change.Rows, p.bytes+bytes
		if !isSmall || p.count >= packGroupRows || p.bytes >= packGroupBytes {
			delete(open, partition)
		}
	}
	return parts
}

func (p *ServedFile) writePack(ctx context.Context, scratchDir string, file *parquetio.Writer) error {
	return p.scanPack(ctx, scratchDir, packGroupRows, func(b *batch.Batch) error {
		chunks, err := parquetio.EncodeBatch(p.shape.Layout, b)
		if err != nil {
			return err
		}
		return file.WriteRowGroup(int64(b.Rows), chunks)
	})
}

// scanPack gives the rows in the order of the selections, in batches of at most maxRows.
func (p *ServedFile) scanPack(ctx context.Context, scratchDir string, maxRows int, visit func(*batch.Batch) error) error {
	rows := &spill.Sorter{Dir: scratchDir, Sizes: spill.DefaultSizes}
	defer rows.Close()
	byObject := map[string][]int{}
	for i := range p.rows {
		byObject[p.rows[i].File.Object] = append(byObject[p.rows[i].File.Object], i)
	}
	for _, selections := range byObject {
		if err := p.fetchSelections(ctx, selections, rows); err != nil {
			return err
		}
	}

	stamps := make([][][]byte, len(p.rows))
	for i := range stamps {
		stamps[i] = p.shape.kind.values(&p.rows[i])
	}
	out, bytes := p.shape.Layout.NewBatch(), 0
	err := rows.Each(func(key, row []byte) error {
		out.AddRow(row, p.shape.stored.Columns)
		addCommitValues(out, stamps[binary.BigEndian.Uint32(key)], 1)
		if bytes += len(row); out.Rows < maxRows && bytes < packGroupBytes {
			return nil
		}
		defer out.Reset()
		bytes = 0
		return visit(out)
	})
	if err != nil || out.Rows == 0 {
		return err
	}
	return visit(out)
}

// fetchSelections reads a stored file once, however many commits have changed its rows.
func (p *ServedFile) fetchSelections(ctx context.Context, selections []int, into *spill.Sorter) error {
	return p.shape.withStoredFile(ctx, &p.rows[selections[0]].File, func(src *storedFile) error {
		var wanted []uint64 // a row's index, then its selection
		for _, i := range selections {
			indexes, err := src.selected(ctx, &p.rows[i])
			if err != nil {
				return err
			}
			for _, index := range indexes.ToArray() {
				wanted = append(wanted, uint64(index)<<32|uint64(i))
			}
		}
		slices.Sort(wanted)
		indexes := make([]uint32, len(wanted))
		for i, w := range wanted {
			indexes[i] = uint32(w >> 32)
		}
		keyOf := func(dst []byte, i int) []byte { return binary.BigEndian.AppendUint64(dst, wanted[i]<<32|wanted[i]>>32) }
		return src.fetch(ctx, indexes, keyOf, into)
	})
}
