package source

import (
	"errors"
	"io"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/convert"
	"lakefs-mount/internal/textio"
	"lakefs-mount/schema"
)

func (s *Set) openText(f *file, r *io.SectionReader) (*textio.File, error) {
	return textio.Open(textio.Source{
		Bytes: r, Format: textio.Format(f.format), Options: s.options.Text, Known: s.likely, ScratchDir: s.options.ScratchDir,
		Progress: s.advance, Notice: func(text string) { s.noticeOnce(text, f.printedName()+" "+text) },
	})
}

// surveyText adds a file's columns to an inference.
func (s *Set) surveyText(f *file, r *io.SectionReader, to *textio.Inference) error {
	// A small file costs less to survey again than many of them cost to remember.
	const keptFromBytes = 256 << 10
	text, err := s.openText(f, r)
	if err != nil {
		return err
	}
	defer text.Close()
	survey, err := text.Survey(s.likely)
	if err != nil {
		return err
	}
	if f.size >= keptFromBytes {
		f.survey = survey
	}
	return to.Add(survey)
}

func (s *Set) feedText(f *file, r *io.SectionReader, target Target, defaults map[int][]byte, sink Sink) error {
	text, err := s.openText(f, r)
	if err != nil {
		return err
	}
	defer text.Close()
	err = text.Read(textio.Target{Layout: target.batchLayout(), Defaults: defaults, Survey: f.survey}, func(b *batch.Batch) error {
		return fromSink(sink.Add(b))
	})
	misfit, isMisfit := errors.AsType[*textio.ColumnsError](err)
	if !isMisfit {
		return err
	}
	// Text has no schema of its own to show, so infer one from the rows up to a little past the fault.
	found := textio.NewInference(schema.Schema{}, s.options.Text)
	_ = found.Add(text.Sample(misfit.Row)) // what it has seen will do
	return convert.Mismatch(misfit, target.Layout.Schema, schema.Schema{Fields: settle(found.Fields())})
}
