package view

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/parquetio"
)

// commitWriter writes the commit columns for the rows of one stored file.
type commitWriter struct {
	leaves []batch.Leaf
	values [][]byte

	// lineage and held are set in incremental/, if several commits wrote the file's rows.
	lineage *Lineage
	held    *roaring.Bitmap
}

func (s *ServedFile) hasMixedCommits() bool {
	return s.projection.kind == IncrementalFolder && len(s.rows) == 1 && s.rows[0].File.Lineage != nil
}

func (s *ServedFile) newCommitWriter(ctx context.Context, stored *storedFile) (w *commitWriter, err error) {
	w = &commitWriter{leaves: s.projection.Layout.Leaves[len(s.projection.stored.Leaves):], values: s.projection.kind.values(&s.rows[0])}
	if s.hasMixedCommits() {
		w.held = stored.heldPositions()
		w.lineage, err = ReadLineage(ctx, &s.rows[0].File, s.projection.table.Store)
	}
	return w, err
}

// write adds the commit columns to the file's last row group.
func (w *commitWriter) write(file *parquetio.Writer, kept *keptGroup) (err error) {
	encode := func(i int) (*parquetio.Chunk, error) {
		return parquetio.EncodeConstant(&w.leaves[i], w.values[i], kept.rows)
	}
	if w.lineage != nil {
		commits, err := w.lineageOf(kept)
		if err != nil {
			return err
		}
		encode = func(i int) (*parquetio.Chunk, error) { return parquetio.Encode(&w.leaves[i], &commits.Columns[i]) }
	}
	chunks := make([]*parquetio.Chunk, len(w.leaves))
	for i := range chunks {
		if chunks[i], err = encode(i); err != nil {
			return err
		}
	}
	return file.WriteChunks(chunks)
}

func (w *commitWriter) lineageOf(kept *keptGroup) (*batch.Batch, error) {
	first, err := w.held.Select(kept.start)
	if err != nil {
		return nil, err
	}
	commits := &batch.Batch{Columns: []batch.Column{w.leaves[0].NewColumn(), w.leaves[1].NewColumn()}}
	positions, lineage := w.held.Iterator(), w.lineage.Reader()
	positions.AdvanceIfNeeded(first)
	for index := kept.start; index < kept.start+uint32(kept.Rows()); index++ {
		if position := positions.Next(); kept.of.has(index) {
			addRowCommit(commits, lineage.At(position))
		}
	}
	return commits, nil
}

// addCommitValues appends the same values to the commit columns of some rows.
func addCommitValues(b *batch.Batch, values [][]byte, rows int) {
	for i, value := range values {
		column := &b.Columns[len(b.Columns)-len(values)+i]
		for range rows {
			column.AppendEntry(0, 0)
			column.AppendValue(value)
		}
	}
}

// addRowCommit appends one row to the commit columns of an IncrementalFolder.
func addRowCommit(commits *batch.Batch, commit RowCommit) {
	var value [8]byte
	for i, n := range [...]int64{commit.Version, commit.Time} {
		commits.Columns[i].AppendEntry(0, 0)
		commits.Columns[i].AppendValue(batch.AppendInt(value[:0], n, len(value)))
	}
}
