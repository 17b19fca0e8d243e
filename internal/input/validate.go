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
	reader  *Reader
	dest    Destination
	checked int64
}

// IsText reports whether the set is one file of CSV or JSON.
func (r *Reader) IsText() bool { return len(r.files) == 1 && r.files[0].format.isText }

// NewValidator starts to check a set of which IsText holds. Blame serves for the errors of a RowCheck.
func (r *Reader) NewValidator(dest Destination, newCheck func() textio.RowCheck) *Validator {
	r.expected, r.starts = dest.ExpectedColumns(), []int64{0}
	text := textio.Input{Format: textio.Format(r.files[0].format.name), Options: r.text, Known: r.expected}
	return &Validator{reader: r, dest: dest, Validator: textio.NewValidator(text, textio.Destination{Layout: untypedAsText(dest.batchLayout()), IndexUse: dest.indexUse}, func() textio.RowCheck {
		check := newCheck()
		return func(b *batch.Batch, provisional []bool) error { return fromSink(check(b, provisional)) }
	})}
}

// Check reads on to the given size of the file.
func (v *Validator) Check(ctx context.Context, size int64) error {
	f := v.reader.files[0]
	return f.with(ctx, func(r *io.SectionReader) error {
		err := v.Feed(io.NewSectionReader(r, v.checked, size-v.checked))
		v.checked = size
		columnsErr, isColumnsErr := errors.AsType[*textio.ColumnsError](err)
		if !isColumnsErr {
			return err
		}
		sample, openErr := v.reader.openText(f, r)
		if openErr != nil { // as its end is missing
			return columnsErr
		}
		defer sample.Close()
		return v.dest.explain(v.reader.mismatch(sample, columnsErr, v.dest))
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
