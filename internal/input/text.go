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

// SetTextOptions gives the options, and forgets what was found under others.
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

// surveyText adds a file's columns to an inference.
func (r *Reader) inferText(f *file, data *io.SectionReader, into *inference) error {
	// A small file costs less to survey again than many of them cost to remember.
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

// verifySample surveys all of a file whose types came from a glance.
func (r *Reader) verifySample(ctx context.Context, f *file) (*textio.Profile, error) {
	sampled, whole := textio.NewInference(r.expected, r.text), textio.NewInference(r.expected, r.text)
	err := cmp.Or(sampled.Add(f.sample), f.read(ctx, func(data *io.SectionReader) error { return r.inferText(f, data, &inference{text: whole}) }))
	isSame := func(a, b schema.Field) bool { return a.String() == b.String() }
	if err == nil && !slices.EqualFunc(sampled.Fields(), whole.Fields(), isSame) {
		err = errSampleWasWrong
	}
	return f.profile, err
}

// SampleWasWrong reports, after any failure, whether Infer would now give another schema, with which the write may succeed.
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

// mismatch describes columns that do not fit. Text has no schema of its own to show, so it infers one from the rows up to a little past the fault.
func (r *Reader) mismatch(text *textio.File, columnsErr *textio.ColumnsError, dest Destination) error {
	found := textio.NewInference(schema.Schema{}, r.text)
	_ = found.Add(text.InferFromRows(columnsErr.Row)) // what it has seen will do
	return convert.Mismatch(columnsErr, dest.Layout.Schema, schema.Schema{Fields: convert.Finalize(found.Fields())})
}
