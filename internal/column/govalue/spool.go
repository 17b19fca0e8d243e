package govalue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/spill"
	"lakefs-mount/schema"
)

// Rows are the Go values of a write, one for each row.
type Rows struct {
	rowType reflect.Type
	all     iter.Seq2[reflect.Value, error]
}

// NewRows returns the rows of an iterator.
func NewRows[Row any](rows iter.Seq2[Row, error]) *Rows {
	return &Rows{reflect.TypeFor[Row](), func(yield func(reflect.Value, error) bool) {
		var row Row
		var err error
		addressable := reflect.ValueOf(&row).Elem()
		for row, err = range rows {
			if !yield(addressable, err) {
				return
			}
		}
	}}
}

// Spool holds Go values as batches in a temporary file. A write may need its rows
// more than once, while an iterator may run only once, or reuse the value that it yields.
type Spool struct {
	// Schema has every field of any row. A field of kind Null has had only nulls.
	Schema schema.Schema

	file   spill.File
	chunks []chunk

	encoder
	write writer
}

// chunk is one batch in the file. Its last column holds encoder.lacks.
type chunk struct {
	schema schema.Schema // as it was then
	rows   int
	extent spill.Extent
}

// Spool reads all the rows. Their fields take the types of the known columns where the Go types leave a choice.
func (r *Rows) Spool(ctx context.Context, dir string, known schema.Schema, maxRowBytes int) (*Spool, error) {
	s := &Spool{file: spill.File{Dir: dir}}
	if err := s.fill(ctx, r, known, maxRowBytes); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Spool) fill(ctx context.Context, r *Rows, known schema.Schema, maxRowBytes int) error {
	const batchRows, batchBytes = 8192, 2 << 20
	if err := s.extend(sample{t: r.rowType}, known); err != nil {
		return err
	}
	var row int64
	for v, err := range r.all {
		if err != nil {
			return err
		}
		row++
		before := s.bytes
		if err = s.write(v, 0); errors.Is(err, errNewField) {
			if err = s.extend(sample{t: r.rowType, v: v}, known); err == nil {
				before, err = 0, s.write(v, 0)
			}
		}
		if err == nil && s.bytes-before > maxRowBytes {
			err = fmt.Errorf("it has more than %d MiB, which is the limit; split it", maxRowBytes>>20)
		}
		if err != nil {
			return fmt.Errorf("row %d: %w", row, err)
		}
		if s.rows.Rows++; s.rows.Rows == batchRows || s.bytes >= batchBytes {
			err = s.flush()
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return s.flush()
}

// extend starts a batch whose schema also holds a sample.
func (s *Spool) extend(row sample, known schema.Schema) error {
	t, err := grow(schema.Type{Kind: schema.Struct, Fields: s.Schema.Fields}, row, schema.Type{Kind: schema.Struct, Fields: known.Fields})
	if err = cmp.Or(err, s.flush()); err != nil {
		return err
	}
	if s.Schema.Fields = t.Fields; len(t.Fields) > 0 {
		if err := s.Schema.Validate(); err != nil {
			return err
		}
	}
	layout := batch.NewLayout(s.Schema)
	s.encoder = encoder{rows: layout.NewBatch()}
	s.write = s.compile(rowOf(layout.Columns, t.Fields), row.t)
	return nil
}

// flush moves the whole rows of the batch to the file, and drops the start of an unfinished row.
func (s *Spool) flush() error {
	if s.rows == nil || s.rows.Rows == 0 {
		return nil
	}
	columns := make([]batch.Column, len(s.rows.Columns))
	for i := range columns {
		columns[i], _ = s.rows.Columns[i].Cut(s.rows.Rows)
	}
	extent, err := s.file.Put(append(columns, batch.Column{Width: 1, Data: s.lacks})...)
	s.chunks = append(s.chunks, chunk{s.Schema, s.rows.Rows, extent})
	s.rows.Reset()
	s.lacks, s.bytes = s.lacks[:0], 0
	return err
}

// Each calls visit with all the rows, in batches that are valid during the call. Earlier batches may have fewer fields than Schema.
func (s *Spool) Each(visit func(*batch.Layout, *batch.Batch) error) error {
	var buffer []byte
	for _, c := range s.chunks {
		layout := batch.NewLayout(c.schema)
		columns := slices.Concat(layout.NewBatch().Columns, []batch.Column{{Width: 1}})
		if err := s.file.Get(c.extent, &buffer, columns); err != nil {
			return err
		}
		rows := &batch.Batch{Rows: c.rows, Columns: columns[:len(layout.Leaves)], Absent: make([][]batch.Span, len(layout.Columns))}
		for i, lacks := range columns[len(layout.Leaves)].Data {
			if lacks == 1 {
				row := i / len(rows.Absent)
				rows.MarkAbsent(i%len(rows.Absent), row, row+1)
			}
		}
		if err := visit(layout, rows); err != nil {
			return err
		}
	}
	return nil
}

// IsEmpty reports whether there are no rows.
func (s *Spool) IsEmpty() bool { return len(s.chunks) == 0 }

// Close frees the file.
func (s *Spool) Close() { s.file.Close() }
