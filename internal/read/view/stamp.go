package view

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/parquetio"
)

// commitWriter makes the columns that a folder adds to the rows of one file.
type commitWriter struct {
	leaves []batch.Leaf
	values [][]byte

	// These are set if the rows are stamped with their origins, and those differ.
	lineage *Lineage
	held    *roaring.Bitmap
}

func (p *ServedFile) hasMixedCommits() bool {
	return p.shape.kind == IncrementalFolder && len(p.rows) == 1 && p.rows[0].File.Lineage != nil
}

func (p *ServedFile) newCommitWriter(ctx context.Context, src *storedFile) (s *commitWriter, err error) {
	s = &commitWriter{leaves: p.shape.Layout.Leaves[len(p.shape.stored.Leaves):], values: p.shape.kind.values(&p.rows[0])}
	if p.hasMixedCommits() {
		s.held = src.heldPositions()
		s.lineage, err = ReadLineage(ctx, &p.rows[0].File, p.shape.table.Store)
	}
	return s, err
}

// write adds the columns to the last row group.
func (s *commitWriter) write(file *parquetio.Writer, kept *keptGroup) (err error) {
	encode := func(i int) (*parquetio.Chunk, error) {
		return parquetio.EncodeConstant(&s.leaves[i], s.values[i], kept.rows)
	}
	if s.lineage != nil {
		stamps, err := s.lineageOf(kept)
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

func (s *commitWriter) lineageOf(kept *keptGroup) (*batch.Batch, error) {
	first, err := s.held.Select(kept.start)
	if err != nil {
		return nil, err
	}
	stamps := &batch.Batch{Columns: []batch.Column{s.leaves[0].NewColumn(), s.leaves[1].NewColumn()}}
	positions, origins := s.held.Iterator(), s.lineage.Reader()
	positions.AdvanceIfNeeded(first)
	for index := kept.start; index < kept.start+uint32(kept.Rows()); index++ {
		if position := positions.Next(); kept.keep == nil || kept.keep.Contains(index) {
			addRowCommit(stamps, origins.At(position))
		}
	}
	return stamps, nil
}

// addCommitValues fills in the last columns of some rows.
func addCommitValues(b *batch.Batch, values [][]byte, rows int) {
	for i, value := range values {
		column := &b.Columns[len(b.Columns)-len(values)+i]
		for range rows {
			column.AppendEntry(0, 0)
			column.AppendValue(value)
		}
	}
}

// addRowCommit adds a row to the columns of CommitStamps.
func addRowCommit(stamps *batch.Batch, origin RowCommit) {
	var value [8]byte
	for i, n := range [...]int64{origin.Version, origin.Time} {
		stamps.Columns[i].AppendEntry(0, 0)
		stamps.Columns[i].AppendValue(batch.AppendInt(value[:0], n, len(value)))
	}
}
