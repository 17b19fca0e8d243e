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
	location string    // on disk
	spool    *os.File  // holds a stream, which has no location
	query    *Query    // makes the rows of an input that has no bytes
	values   *goValues // holds the rows of an input of Go values
	size     int64
	format   format
	folders  []partitionValue

	profile *textio.Profile // may be nil
	sample  *textio.Profile // set if the schema came from the file's start alone
}

// sinkError marks a failure that the input being read did not cause.
type sinkError struct{ error }

func fromSink(err error) error {
	if err == nil {
		return nil
	}
	return sinkError{err}
}

// printedName cannot pass for several lines of a message.
func (f *file) printedName() string { return strings.ReplaceAll(f.name, "\n", `\n`) }

// wrapError puts the file's name on its own errors.
func (f *file) wrapError(err error) error {
	if sinkErr, isSinkErr := errors.AsType[sinkError](err); isSinkErr {
		return sinkErr.error
	}
	name := f.printedName()
	if errors.Is(err, parquetio.ErrInvalid) {
		return fmt.Errorf("%s: %w; get or write the file again", name, err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// with calls use with the file's bytes, and blames the file for its error.
func (f *file) with(ctx context.Context, use func(*io.SectionReader) error) error {
	return f.wrapError(f.read(ctx, use))
}

func (f *file) read(ctx context.Context, use func(*io.SectionReader) error) error {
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
	file *os.File
}

func (r interruptible) ReadAt(buffer []byte, offset int64) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.file.ReadAt(buffer, offset)
}
