package input

import (
	"context"
	"errors"
	"io"
	"slices"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/column/convert"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/schema"
)

// SetTextOptions sets the options for text files, and discards what was inferred under the previous ones.
func (r *Reader) SetTextOptions(options *textio.Options) {
	r.text, r.guess = options, nil
	for _, f := range r.files {
		f.profile, f.sample = nil, nil
	}
}

func (r *Reader) openText(f *file, data *io.SectionReader) (*textio.File, error) {
	return textio.Open(textio.Input{
		Name: f.printedName(), Bytes: data, Format: textio.Format(f.format.name), Options: r.text, Known: r.expected, ScratchDir: r.options.ScratchDir,
		NonData: r.options.NonData, Progress: r.advance, Notice: func(text string) { r.noticeAbout(f, text) },
	})
}

func (r *Reader) inferText(f *file, data *io.SectionReader, into *inference) error {
	// Small files are inferred again when needed, since keeping the profiles of many of them would cost too much memory.
	const keptFromBytes = 256 << 10
	if f.profile != nil {
		return into.text.Add(f.profile)
	}
	text, err := r.openText(f, data)
	if err != nil {
		return err
	}
	defer text.Close()
	if into.maySample {
		if f.sample = text.InferFromSample(r.expected); f.sample != nil {
			return into.text.Add(f.sample)
		}
	}
	r.addToTotal(f.size)
	profile, err := text.Infer(r.expected)
	if err != nil {
		return err
	}
	if f.size >= keptFromBytes {
		f.profile = profile
	}
	return into.text.Add(profile)
}

var errSampleWasWrong = errors.New("its later rows need other types than its first")

// guess is the columns that were inferred with the first rows of some files standing for all their rows.
type guess struct {
	fields              []schema.Field
	isVerified, isWrong bool
}

// SampleWasWrong reports whether sampled types differ from those of all rows, for which it runs a full inference pass once. Call it after a
// write has failed: if it returns true, the write can be retried, and Infer now gives the right schema or the error that the pass has met.
func (r *Reader) SampleWasWrong(ctx context.Context) bool {
	g := r.guess
	if g == nil || g.isVerified {
		return g != nil && g.isWrong
	}
	whole := &inference{text: textio.NewInference(r.expected, r.text)}
	g.isVerified = true
	g.isWrong = slices.ContainsFunc(r.files, func(f *file) bool {
		return f.read(ctx, func(data *io.SectionReader) error { return r.inferText(f, data, whole) }) != nil
	}) || !slices.EqualFunc(g.fields, whole.text.Fields(), func(a, b schema.Field) bool { return a.String() == b.String() })
	return g.isWrong
}

func (r *Reader) feedText(ctx context.Context, f *file, data *io.SectionReader, dest Destination, defaults map[int][]byte, sink Sink) error {
	text, err := r.openText(f, data)
	if err != nil {
		return err
	}
	defer text.Close()
	table := textio.Destination{Layout: dest.batchLayout(), Defaults: defaults, Profile: f.profile, Needed: dest.Needed, IndexUse: dest.indexUse, Unused: dest.Unused}
	if f.sample != nil && f.profile == nil {
		table.VerifySample = func() (*textio.Profile, error) {
			if r.SampleWasWrong(ctx) {
				return nil, errSampleWasWrong
			}
			return f.profile, nil
		}
	}
	err = text.Read(table, func(b *batch.Batch) error {
		if err := dest.refuseFirstValues(b); err != nil {
			return err
		}
		return fromSink(sink.Add(b))
	})
	if columnsErr, isColumnsErr := errors.AsType[*textio.ColumnsError](err); isColumnsErr {
		return r.mismatch(text, columnsErr, dest)
	}
	return err
}

// mismatch builds the error for columns that do not fit the table. Text has no schema to show in the message, so
// one is inferred from the rows up to a little past the failure.
func (r *Reader) mismatch(text *textio.File, columnsErr *textio.ColumnsError, dest Destination) error {
	found := textio.NewInference(schema.Schema{}, r.text)
	_ = found.Add(text.InferFromRows(columnsErr.Row)) // a partial result is enough for a message
	return convert.Mismatch(columnsErr, dest.Layout.Schema, schema.Schema{Fields: convert.Finalize(found.Fields())})
}

// Validator checks a text file incrementally, while it is being written. See textio.Validator. It must be closed.
type Validator struct {
	*textio.Validator
	reader  *Reader
	dest    Destination
	checked int64
}

// IsText reports whether the input is a single CSV or JSON file.
func (r *Reader) IsText() bool { return len(r.files) == 1 && r.files[0].format.isText }

// HasJSON reports whether any input is JSON, in which any row may add a column.
func (r *Reader) HasJSON() bool {
	return slices.ContainsFunc(r.files, func(f *file) bool { return textio.Format(f.format.name).IsJSON() })
}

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
