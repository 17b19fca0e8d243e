package view

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/parquetio"
)

// stamper makes the columns that a folder adds to the rows of one file.
type stamper struct {
	leaves []batch.Leaf
	values [][]byte

	// These are set if the rows are stamped with their origins, and those differ.
	origins *Lineage
	held    *roaring.Bitmap
}

func (p *ServedFile) stampsVary() bool {
	return p.shape.stamps == IncrementalFolder && len(p.rows) == 1 && p.rows[0].File.Lineage != nil
}

func (p *ServedFile) newStamper(ctx context.Context, src *source) (s *stamper, err error) {
	s = &stamper{leaves: p.shape.Layout.Leaves[len(p.shape.stored.Leaves):], values: p.shape.stamps.values(&p.rows[0])}
	if p.stampsVary() {
		s.held = src.held()
		s.origins, err = ReadLineage(ctx, &p.rows[0].File, p.shape.table.Store)
	}
	return s, err
}

// write adds the columns to the last row group.
func (s *stamper) write(file *parquetio.Writer, kept *share) (err error) {
	encode := func(i int) (*parquetio.Chunk, error) {
		return parquetio.EncodeConstant(&s.leaves[i], s.values[i], kept.rows)
	}
	if s.origins != nil {
		stamps, err := s.originsOf(kept)
		if err != nil {
			return err
		}
		encode = func(i int) (*parquetio.Chunk, error) { return parquetio.Encode(&s.leaves[i], &stamps.Columns[i]) }
	}
	chunks := make([]*parquetio.Chunk, len(s.leaves))
	for i := range chunks {
		if chunks[i], err = encode(i); err != nil {
			return err
		}
	}
	return file.WriteChunks(chunks)
}

func (s *stamper) originsOf(kept *share) (*batch.Batch, error) {
	first, err := s.held.Select(kept.start)
	if err != nil {
		return nil, err
	}
	stamps := &batch.Batch{Columns: []batch.Column{s.leaves[0].NewColumn(), s.leaves[1].NewColumn()}}
	positions, origins := s.held.Iterator(), s.origins.Reader()
	positions.AdvanceIfNeeded(first)
	for index := kept.start; index < kept.start+uint32(kept.Rows()); index++ {
		if position := positions.Next(); kept.keep == nil || kept.keep.Contains(index) {
			addOrigin(stamps, origins.At(position))
		}
	}
	return stamps, nil
}

// addStamps fills in the last columns of some rows.
func addStamps(b *batch.Batch, values [][]byte, rows int) {
	for i, value := range values {
		column := &b.Columns[len(b.Columns)-len(values)+i]
		for range rows {
			column.AppendEntry(0, 0)
			column.AppendValue(value)
		}
	}
}

// addOrigin adds a row to the columns of CommitStamps.
func addOrigin(stamps *batch.Batch, origin RowCommit) {
	var value [8]byte
	for i, n := range [...]int64{origin.Version, origin.Time} {
		stamps.Columns[i].AppendEntry(0, 0)
		stamps.Columns[i].AppendValue(batch.AppendInt(value[:0], n, len(value)))
	}
}
