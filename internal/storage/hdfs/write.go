package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"lakefs-mount/internal/storage"
	"lakefs-mount/internal/storage/localfs"
	"lakefs-mount/internal/storage/retry"
)

// writer keeps a file's bytes in a local file, since a broken upload cannot be resumed and has to start again.
// The first attempt at a large file runs while it is being written, and all other attempts run in Commit.
type writer struct {
	*backend
	ctx     context.Context
	file    string
	options storage.WriteOptions // its Copy is never nil
	spool   *os.File             // is that Copy, unless the caller has given one
	written int64

	stream   *io.PipeWriter // feeds the first attempt
	streamed chan error     // gives that attempt's result

	// Each attempt has an upload of its own, so that a late request of one attempt cannot harm the next.
	upload string // the path of the latest attempt's upload, if that may exist
	id     uint64 // its file id
}

func (b *backend) Create(ctx context.Context, name string, options storage.WriteOptions) (_ storage.Writer, err error) {
	w := &writer{backend: b, ctx: ctx, file: b.path(name), options: options}
	if !utf8.ValidString(name) {
		return nil, fmt.Errorf("%q is not UTF-8, which HDFS does not allow; choose another name", name)
	} else if options.Copy == nil {
		if w.spool, err = localfs.Scratch(cmp.Or(options.ScratchDir, os.TempDir())); err != nil {
			return nil, err
		}
		w.options.Copy = w.spool
	}
	return w, nil
}

func (w *writer) Write(data []byte) (int, error) {
	const streamedBytes = 8 << 20 // a write may have many small files open, and a stream takes a connection
	if w.spool != nil {
		if n, err := w.spool.Write(data); err != nil {
			return n, err
		}
	}
	if w.stream == nil && w.written+int64(len(data)) > streamedBytes {
		w.startStream()
	}
	if w.written += int64(len(data)); w.stream != nil {
		if _, err := w.stream.Write(data); err != nil && !errors.As(err, new(retry.Transient)) {
			return 0, err
		}
	}
	return len(data), nil
}

func (w *writer) startStream() {
	rest, stream := io.Pipe()
	w.stream, w.streamed = stream, make(chan error, 1)
	source := io.MultiReader(io.NewSectionReader(w.options.Copy, 0, w.written), rest)
	go func() {
		err := w.send(w.ctx, source, unknownSize)
		_ = rest.CloseWithError(err)
		w.streamed <- err
	}()
}

// endStream ends the first attempt, with an error for it to read or with nil for the end of the file, and returns its result.
func (w *writer) endStream(cause error) error {
	_ = w.stream.CloseWithError(cause)
	w.stream = nil
	return <-w.streamed
}

func (w *writer) Commit() (err error) {
	defer w.Abort()
	isStreamed := w.stream != nil
	if isStreamed {
		err = w.endStream(nil)
	}
	if !isStreamed || errors.As(err, new(retry.Transient)) {
		err = retry.Do(w.ctx, func(ctx context.Context) error {
			return w.send(ctx, io.NewSectionReader(w.options.Copy, 0, w.written), w.written)
		})
	}
	if err != nil {
		return err
	}
	return w.place()
}

// place gives the upload its name. If a reply is lost, the file's id tells whose file has the name.
func (w *writer) place() error {
	isInDoubt := false
	err := w.do(w.ctx, "write", w.file, func(c *conn) error {
		refusal := c.rename(w.upload, w.file, w.options.Mode == storage.Replace)
		if exceptionOf(refusal) == "" { // it has succeeded, or got no answer
			isInDoubt = true
			return refusal
		}
		switch found, err := c.stat(w.file); {
		case err != nil && !isMissing(err):
			return err
		case err == nil && found.GetFileId() == w.id:
			return nil
		case err == nil && (w.options.Mode != storage.Replace || isFolder(found)):
			isInDoubt = isInDoubt && isMissing(refusal) // any other refusal shows that the upload was still there
			return final{&fs.PathError{Op: "create", Path: w.url(w.file), Err: fs.ErrExist}}
		case isMissing(refusal):
			return unsupported("cannot write %s: it was deleted while it was written; try again", w.url(w.file))
		}
		return refusal
	})
	if err == nil {
		w.upload = ""
	} else if isInDoubt {
		return fmt.Errorf("%w (%w)", err, storage.ErrInDoubt)
	}
	return err
}

func (w *writer) Abort() {
	if w.stream != nil {
		_ = w.endStream(context.Canceled)
	}
	if w.upload != "" {
		_ = w.abort(storage.CleanupContext(w.ctx), w.upload) // after a failure, vacuum finds the upload
	}
	w.upload = ""
	_ = w.spool.Close() // nil is fine
}
