package input

import (
	"context"
	"errors"
	"io"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/schema"
)

// Validator checks a text file while it is being written, as textio.Arrival does. It ends with Close.
type Validator struct {
	*textio.Validator
	set     *Reader
	target  Destination
	checked int64
}

// IsText reports whether the set is one file of CSV or JSON.
func (s *Reader) IsText() bool { return len(s.files) == 1 && s.files[0].format.isText }

// NewValidator starts to check a set of which IsText holds. Blame serves for the errors of a RowCheck.
func (s *Reader) NewValidator(target Destination, newCheck func() textio.RowCheck) *Validator {
	s.likely, s.starts = target.ExpectedColumns(), []int64{0}
	text := textio.Input{Format: textio.Format(s.files[0].format.name), Options: s.text, Known: s.likely}
	return &Validator{set: s, target: target, Validator: textio.NewValidator(text, textio.Destination{Layout: untypedAsText(target.batchLayout()), IndexUse: target.indexUse}, func() textio.RowCheck {
		check := newCheck()
		return func(b *batch.Batch, guessed []bool) error { return fromSink(check(b, guessed)) }
	})}
}

// Check reads on to the given size of the file.
func (a *Validator) Check(ctx context.Context, size int64) error {
	f := a.set.files[0]
	return f.with(ctx, func(r *io.SectionReader) error {
		err := a.Feed(io.NewSectionReader(r, a.checked, size-a.checked))
		a.checked = size
		misfit, isMisfit := errors.AsType[*textio.ColumnsError](err)
		if !isMisfit {
			return err
		}
		sample, openErr := a.set.openText(f, r)
		if openErr != nil { // as its end is missing
			return misfit
		}
		defer sample.Close()
		return a.target.explain(a.set.mismatch(sample, misfit, a.target))
	})
}

// untypedAsText returns a layout in which any text fits an untyped column, whatever type that shows.
func untypedAsText(layout *batch.Layout) *batch.Layout {
	fields := slices.Clone(layout.Schema.Fields)
	for i := range fields {
		if fields[i].Untyped {
			fields[i].Type = schema.Type{Kind: schema.String}
		}
	}
	return batch.NewLayout(schema.Schema{Fields: fields})
}
