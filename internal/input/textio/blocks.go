package textio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"lakefs-mount/internal/input/delimited"
	"lakefs-mount/internal/input/unpack"
)

const maxRecordBytes = 64 << 20

// blockBytes is a variable so that tests can end a block anywhere.
var blockBytes = 512 << 10

// block is a run of whole records.
type block struct {
	text      []byte
	firstLine int64
}

var blockPool = sync.Pool{New: func() any { return new(block) }}

func newBlock(start []byte, firstLine int64) *block {
	b := blockPool.Get().(*block)
	b.text, b.firstLine = append(b.text[:0], start...), firstLine
	return b
}

func (b *block) release() {
	if cap(b.text) < 4*blockBytes {
		blockPool.Put(b)
	}
}

func (b *block) lineAt(offset int) int64 { return b.firstLine + delimited.CountLines(b.text[:offset]) }

// withLineNumber adds a line number to an encoding error. text is what was decoded before the error, starting at the given line.
func withLineNumber(err error, line int64, text []byte) error {
	if errors.Is(err, unpack.ErrEncoding) {
		return fmt.Errorf("line %d: %w", line+delimited.CountLines(text), err)
	}
	return err
}

// cutter finds the record boundaries of one format.
type cutter interface {
	// cut returns the offset at which the last whole record in text ends, or 0. An error concerns the text after that offset.
	cut(text []byte, isLast bool) (end int, err error)
	// diagnose returns a syntax error that explains why the first record in text has no end, or nil.
	diagnose(text []byte) error
}

// newCutter returns the cutter for the file's format, and the line at which its records start.
func (f *File) newCutter() (_ cutter, line int64) {
	if f.header == nil {
		return new(jsonCutter), 1
	}
	return csvCutter{&f.header.Dialect}, f.header.NextLine
}

// eachBlock visits the records below the file's header in order, on the calling goroutine. progress may be nil.
func (f *File) eachBlock(progress func(int64), visit func(*block) error) error {
	text, err := f.text(progress)
	if err != nil {
		return err
	}
	if f.book != nil && progress != nil {
		defer progress(f.Bytes.Size())
	}
	if f.header != nil {
		if _, err := io.CopyN(io.Discard, text, int64(f.header.End)); err != nil {
			return err
		}
		text = f.header.FillLevels(text)
	}
	return f.cutBlocks(text, visit)
}

// cutBlocks reads text to its end, and visits it in blocks.
func (f *File) cutBlocks(text io.Reader, visit func(*block) error) error {
	cutter, line := f.newCutter()
	b := newBlock(nil, line)
	for size, ended := blockBytes, false; ; {
		for !ended && len(b.text) < size {
			if len(b.text) == cap(b.text) { // a small file needs no whole block
				b.text = slices.Grow(b.text, int(min(int64(size-len(b.text)), f.Bytes.Size()+1)))
			}
			n, err := text.Read(b.text[len(b.text):min(size, cap(b.text))])
			if b.text, ended = b.text[:len(b.text)+n], errors.Is(err, io.EOF); err != nil && !ended {
				return withLineNumber(err, b.firstLine, b.text)
			}
		}
		end, err := cutter.cut(b.text, ended)
		switch {
		case end > 0: // an error after the block shows again in the next one
			next := newBlock(b.text[end:], b.lineAt(end))
			b.text = b.text[:end]
			if err := visit(b); err != nil {
				return err
			}
			b, size = next, max(blockBytes, len(next.text))
		case err != nil:
			return fmt.Errorf("line %d: %w", b.firstLine, err)
		case len(b.text) > maxRecordBytes:
			err = fmt.Errorf("its record is longer than the limit of %d MiB; split it, or load it as Parquet", maxRecordBytes>>20)
			return fmt.Errorf("line %d: %w", b.firstLine, cmp.Or(cutter.diagnose(b.text), err))
		case ended:
			b.release()
			return nil
		default:
			size = min(2*size, maxRecordBytes+1)
		}
	}
}

// errStopped ends the work on a block whose results are no longer wanted.
var errStopped = errors.New("stopped")

type job[Result any] struct {
	results chan Result
	weight  int64
	err     error // set before results is closed
}

// parseBlocks runs parse on several blocks concurrently. It passes the yielded results to use in the order of the
// text, and stops at the first error in that order.
func parseBlocks[Result any](f *File, progress func(int64), parse func(b *block, yield func(Result) error) error, use func(Result) error) error {
	const maxCores, budgetBytes, resultsAhead = 8, 16 << 20, 2
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(context.Background()) // the caller's context acts through the file's reads
	defer stop()
	budget, queue := semaphore.NewWeighted(budgetBytes), make(chan *job[Result], 2*min(runtime.GOMAXPROCS(0), maxCores))

	var readErr error // set before queue is closed
	running.Go(func() {
		defer close(queue)
		readErr = f.eachBlock(progress, func(b *block) error {
			if len(b.text) > budgetBytes { // huge records allocate faster than the collector frees the previous one
				debug.FreeOSMemory()
			}
			j := &job[Result]{results: make(chan Result, resultsAhead), weight: int64(min(len(b.text), budgetBytes))}
			if budget.Acquire(ctx, j.weight) != nil || send(ctx, queue, j) != nil {
				return errStopped
			}
			running.Go(func() {
				defer close(j.results)
				defer b.release()
				j.err = parse(b, func(result Result) error { return send(ctx, j.results, result) })
			})
			// While a very long record holds the whole budget, the next block is not even read.
			if budget.Acquire(ctx, 1) != nil {
				return errStopped
			}
			budget.Release(1)
			return nil
		})
	})

	for j := range queue {
		for result := range j.results {
			if err := use(result); err != nil {
				return err
			}
		}
		if budget.Release(j.weight); j.err != nil {
			return j.err
		}
	}
	return readErr
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return errStopped
	}
}
