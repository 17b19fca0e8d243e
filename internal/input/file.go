package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"lakefs-mount/internal/input/textio"
	"lakefs-mount/parquetio"
)

type file struct {
	name     string
	location string    // the path on disk
	spool    *os.File  // a temporary copy of a stream, which has no location
	query    *Query    // set for an input that is a query
	values   *goValues // set for an input of Go values
	object   *Object   // set for an input in a store
	size     int64
	format   format
	folders  []partitionValue

	profile *textio.Profile // the kept result of an inference pass, or nil
	sample  *textio.Profile // set if the schema was inferred from the file's first rows only
}

// sinkError marks an error that came from the sink, so that it is not attributed to the file being read.
type sinkError struct{ error }

func fromSink(err error) error {
	if err == nil {
		return nil
	}
	return sinkError{err}
}

// printedName escapes line ends, so that a file name cannot fake further lines of a message.
func (f *file) printedName() string { return strings.ReplaceAll(f.name, "\n", `\n`) }

// wrapError prefixes an error with the file's name, unless it is a sinkError.
func (f *file) wrapError(err error) error {
	switch sinkErr, isSinkErr := errors.AsType[sinkError](err); {
	case err == nil:
		return nil
	case isSinkErr:
		return sinkErr.error
	case errors.Is(err, parquetio.ErrInvalid):
		return fmt.Errorf("%s: %w; get or write the file again", f.printedName(), err)
	}
	return fmt.Errorf("%s: %w", f.printedName(), err)
}

// with calls use with the file's bytes, and prefixes any error with the file's name.
func (f *file) with(ctx context.Context, use func(*io.SectionReader) error) error {
	return f.wrapError(f.read(ctx, use))
}

func (f *file) read(ctx context.Context, use func(*io.SectionReader) error) error {
	if f.object != nil {
		return f.object.read(ctx, use)
	}
	opened := f.spool
	if opened == nil {
		var err error
		if opened, err = os.Open(f.location); err != nil {
			return err
		}
		defer func() { _ = opened.Close() }()
	}
	info, err := opened.Stat()
	if err != nil {
		return err
	}
	return use(io.NewSectionReader(interruptible{ctx, opened}, 0, info.Size()))
}

type interruptible struct {
	ctx  context.Context
	file io.ReaderAt
}

func (r interruptible) ReadAt(buffer []byte, offset int64) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.file.ReadAt(buffer, offset)
}
