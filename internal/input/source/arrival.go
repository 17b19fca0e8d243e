package source

import (
	"context"
	"errors"
	"io"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/schema"
)

// Arrival checks a text file while it is being written, as textio.Arrival does. It ends with Close.
type Arrival struct {
	*textio.Arrival
	set     *Set
	target  Target
	checked int64
}

// IsText reports whether the set is one file of CSV or JSON.
func (s *Set) IsText() bool {
	return len(s.files) == 1 && s.files[0].format != Parquet && s.files[0].format != string(textio.XLSX)
}

// Arrival starts to check a set of which IsText holds. Blame serves for the errors of a RowCheck.
func (s *Set) Arrival(target Target, newCheck func() textio.RowCheck) *Arrival {
	s.likely, s.starts = target.Likely(), []int64{0}
	text := textio.Source{Format: textio.Format(s.files[0].format), Options: s.text, Known: s.likely}
	return &Arrival{set: s, target: target, Arrival: textio.NewArrival(text, textio.Target{Layout: untypedAsText(target.batchLayout()), IndexUse: target.indexUse}, func() textio.RowCheck {
		check := newCheck()
		return func(b *batch.Batch, guessed []bool) error { return fromSink(check(b, guessed)) }
	})}
}

// Check reads on to the given size of the file.
func (a *Arrival) Check(ctx context.Context, size int64) error {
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
		err = a.set.mismatch(sample, misfit, a.target)
		if mismatch, is := errors.AsType[*schema.MismatchError](err); is {
			a.target.explain(mismatch)
		}
		return err
	})
}
