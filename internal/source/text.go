package source

import (
	"errors"
	"io"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/convert"
	"lakefs-mount/internal/textio"
	"lakefs-mount/schema"
)

// counted reports the bytes that are read as progress.
type counted struct {
	reader io.Reader
	set    *Set
}

func (c counted) Read(buffer []byte) (int, error) {
	n, err := c.reader.Read(buffer)
	c.set.advance(int64(n))
	return n, err
}

func (s *Set) feedText(f *file, r *io.SectionReader, target Target, defaults map[int][]byte, sink Sink) error {
	err := textio.Read(counted{r, s}, textio.Format(f.format), target.batchLayout(), defaults, func(b *batch.Batch) error {
		return fromSink(sink.Add(b))
	})
	misfit, isMisfit := errors.AsType[*textio.ColumnsError](err)
	if !isMisfit {
		return err
	}
	// Text has no schema of its own to show, so infer one from the rows up to a little past the fault.
	const sampleRows = 1000
	var found textio.Inference
	_ = found.Add(io.NewSectionReader(r, 0, r.Size()), textio.Format(f.format), misfit.Row+sampleRows) // what it has seen will do
	return convert.Mismatch(misfit, target.Layout.Schema, schema.Schema{Fields: settle(found.Fields())})
}
