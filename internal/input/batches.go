package input

import (
	"context"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// UseFolders makes every col=value folder in the files' paths a column, also those that the user typed, or else none.
func (s *Reader) UseFolders(all bool) {
	for _, f := range s.files {
		if !all {
			f.folders = nil
		}
		for i := range f.folders {
			f.folders[i].above = false
		}
	}
}

// SampleColumns is Columns, but as for Infer the types of a large file may come from its start alone. It reports whether they do.
func (s *Reader) SampleColumns(ctx context.Context, declared schema.Schema) (_ []schema.Field, isOfStart bool, err error) {
	fields, err := s.columns(ctx, declared, len(s.files) == 1)
	return fields, len(s.files) == 1 && s.files[0].glance != nil, err
}

// Batches gives visit the rows as Feed reads them, with the name of their file. They are valid during the call.
func (s *Reader) Batches(ctx context.Context, target Destination, visit func(file string, rows *batch.Batch) error) error {
	target.Loose, target.OnlyBatches, target.Advise = target.Layout, true, func(string) string { return "" }
	if !s.hasColumns {
		s.likely = target.ExpectedColumns()
	}
	for _, f := range s.files {
		if err := s.feed(ctx, f, target, batchSink{add: func(b *batch.Batch) error { return visit(f.name, b) }}); err != nil {
			return err
		}
	}
	return nil
}

type batchSink struct {
	Sink // no row groups come
	add  func(*batch.Batch) error
}

func (s batchSink) Add(b *batch.Batch) error { return s.add(b) }
