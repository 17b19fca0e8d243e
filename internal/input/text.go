package input

import (
	"cmp"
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
	r.text = options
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

// inferText adds a text file's columns to an inference.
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

// verifySample runs a full inference pass over a file whose types came from a sample, and fails if the types differ.
func (r *Reader) verifySample(ctx context.Context, f *file) (*textio.Profile, error) {
	sampled, whole := textio.NewInference(r.expected, r.text), textio.NewInference(r.expected, r.text)
	err := cmp.Or(sampled.Add(f.sample), f.read(ctx, func(data *io.SectionReader) error { return r.inferText(f, data, &inference{text: whole}) }))
	isSame := func(a, b schema.Field) bool { return a.String() == b.String() }
	if err == nil && !slices.EqualFunc(sampled.Fields(), whole.Fields(), isSame) {
		err = errSampleWasWrong
	}
	return f.profile, err
}

// SampleWasWrong reports whether sampled types differ from those of the whole file. Call it after a write has
// failed: if it returns true, Infer now gives the right schema and the write can be retried.
func (r *Reader) SampleWasWrong(ctx context.Context) bool {
	if len(r.files) != 1 || r.files[0].sample == nil {
		return false
	}
	_, err := r.verifySample(ctx, r.files[0])
	r.files[0].sample = nil
	return errors.Is(err, errSampleWasWrong)
}

func (r *Reader) feedText(ctx context.Context, f *file, data *io.SectionReader, dest Destination, defaults map[int][]byte, sink Sink) error {
	text, err := r.openText(f, data)
	if err != nil {
		return err
	}
	defer text.Close()
	table := textio.Destination{Layout: dest.batchLayout(), Defaults: defaults, Profile: f.profile, Needed: dest.Needed, IndexUse: dest.indexUse, Unused: dest.Unused}
	if f.sample != nil && f.profile == nil {
		table.VerifySample = func() (*textio.Profile, error) { return r.verifySample(ctx, f) }
	}
	err = text.Read(table, func(b *batch.Batch) error {
		if err := dest.refuseFirstValues(b); err != nil {
			return err
		}
		return fromSink(sink.Add(b))
	})
	columnsErr, isColumnsErr := errors.AsType[*textio.ColumnsError](err)
	if !isColumnsErr {
		return err
	}
	return r.mismatch(text, columnsErr, dest)
}

// mismatch builds the error for columns that do not fit the table. Text has no schema to show in the message, so
// one is inferred from the rows up to a little past the failure.
func (r *Reader) mismatch(text *textio.File, columnsErr *textio.ColumnsError, dest Destination) error {
	found := textio.NewInference(schema.Schema{}, r.text)
	_ = found.Add(text.InferFromRows(columnsErr.Row)) // a partial result is enough for a message
	return convert.Mismatch(columnsErr, dest.Layout.Schema, schema.Schema{Fields: convert.Finalize(found.Fields())})
}
