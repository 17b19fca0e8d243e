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

// Validator checks a text file incrementally, while it is being written. See textio.Validator. It must be closed.
type Validator struct {
	*textio.Validator
	reader  *Reader
	dest    Destination
	checked int64
}

// IsText reports whether the input is a single CSV or JSON file.
func (r *Reader) IsText() bool { return len(r.files) == 1 && r.files[0].format.isText }

// NewValidator starts to validate an input for which IsText is true. A RowCheck can locate its errors with ErrorAt.
func (r *Reader) NewValidator(dest Destination, newCheck func() textio.RowCheck) *Validator {
	r.expected, r.starts = dest.ExpectedColumns(), []int64{0}
	text := textio.Input{Format: textio.Format(r.files[0].format.name), Options: r.text, Known: r.expected}
	table := textio.Destination{Layout: untypedAsText(dest.batchLayout()), IndexUse: dest.indexUse}
	return &Validator{reader: r, dest: dest, Validator: textio.NewValidator(text, table, func() textio.RowCheck {
		check := newCheck()
		return func(b *batch.Batch, provisional []bool) error { return fromSink(check(b, provisional)) }
	})}
}

// Check validates the bytes between the previous call's size and this one.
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
		if openErr != nil { // the file is not complete yet
			return columnsErr
		}
		defer sample.Close()
		return v.dest.explain(v.reader.mismatch(sample, columnsErr, v.dest))
	})
}

// untypedAsText returns a layout in which untyped columns are strings, since any value may give them their type.
func untypedAsText(layout *batch.Layout) *batch.Layout {
	fields := slices.Clone(layout.Schema.Fields)
	for i := range fields {
		if fields[i].Untyped {
			fields[i].Type = schema.Type{Kind: schema.String}
		}
	}
	return batch.NewLayout(schema.Schema{Fields: fields})
}
