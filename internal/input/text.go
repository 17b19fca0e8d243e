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
func (s *Reader) SetTextOptions(options *textio.Options) {
	s.text = options
	for _, f := range s.files {
		f.survey, f.glance = nil, nil
	}
}

func (s *Reader) openText(f *file, r *io.SectionReader) (*textio.File, error) {
	return textio.Open(textio.Input{
		Name: f.printedName(), Bytes: r, Format: textio.Format(f.format.name), Options: s.text, Known: s.likely, ScratchDir: s.options.ScratchDir,
		NonData: s.options.NonData, Progress: s.advance, Notice: func(text string) { s.noticeAbout(f, text) },
	})
}

// surveyText adds a file's columns to an inference.
func (s *Reader) inferText(f *file, r *io.SectionReader, into *inference) error {
	// A small file costs less to survey again than many of them cost to remember.
	const keptFromBytes = 256 << 10
	if f.survey != nil {
		return into.text.Add(f.survey)
	}
	text, err := s.openText(f, r)
	if err != nil {
		return err
	}
	defer text.Close()
	if into.maySample {
		if f.glance = text.Glance(s.likely); f.glance != nil {
			return into.text.Add(f.glance)
		}
	}
	s.expect(f.size)
	survey, err := text.Survey(s.likely)
	if err != nil {
		return err
	}
	if f.size >= keptFromBytes {
		f.survey = survey
	}
	return into.text.Add(survey)
}

var errInferredTooSoon = errors.New("its later rows need other types than its first")

// confirm surveys all of a file whose types came from a glance.
func (s *Reader) confirm(ctx context.Context, f *file) (*textio.Survey, error) {
	glanced, whole := textio.NewInference(s.likely, s.text), textio.NewInference(s.likely, s.text)
	err := cmp.Or(glanced.Add(f.glance), f.read(ctx, func(r *io.SectionReader) error { return s.inferText(f, r, &inference{text: whole}) }))
	isSame := func(a, b schema.Field) bool { return a.String() == b.String() }
	if err == nil && !slices.EqualFunc(glanced.Fields(), whole.Fields(), isSame) {
		err = errInferredTooSoon
	}
	return f.survey, err
}

// SampleWasWrong reports, after any failure, whether Infer would now give another schema, with which the write may succeed.
func (s *Reader) SampleWasWrong(ctx context.Context) bool {
	if len(s.files) != 1 || s.files[0].glance == nil {
		return false
	}
	_, err := s.confirm(ctx, s.files[0])
	s.files[0].glance = nil
	return errors.Is(err, errInferredTooSoon)
}

func (s *Reader) feedText(ctx context.Context, f *file, r *io.SectionReader, target Destination, defaults map[int][]byte, sink Sink) error {
	text, err := s.openText(f, r)
	if err != nil {
		return err
	}
	defer text.Close()
	table := textio.Destination{Layout: target.batchLayout(), Defaults: defaults, Survey: f.survey, Needed: target.Needed, IndexUse: target.indexUse, Unused: target.Unused}
	if f.glance != nil && f.survey == nil {
		table.Confirm = func() (*textio.Survey, error) { return s.confirm(ctx, f) }
	}
	err = text.Read(table, func(b *batch.Batch) error {
		if err := target.refuseFirstValues(b); err != nil {
			return err
		}
		return fromSink(sink.Add(b))
	})
	misfit, isMisfit := errors.AsType[*textio.ColumnsError](err)
	if !isMisfit {
		return err
	}
	return s.mismatch(text, misfit, target)
}

// mismatch describes columns that do not fit. Text has no schema of its own to show, so it infers one from the rows up to a little past the fault.
func (s *Reader) mismatch(text *textio.File, misfit *textio.ColumnsError, target Destination) error {
	found := textio.NewInference(schema.Schema{}, s.text)
	_ = found.Add(text.Sample(misfit.Row)) // what it has seen will do
	return convert.Mismatch(misfit, target.Layout.Schema, schema.Schema{Fields: convert.Finalize(found.Fields())})
}
