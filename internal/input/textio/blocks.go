package textio

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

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

type blockReader struct {
	source io.Reader
	cutter cutter
	line   int64
	rest   []byte // text that has been read but is not in a block yet
	ended  bool
}

// next returns nil after the last block.
func (r *blockReader) next() (*block, error) {
	b := blockPool.Get().(*block)
	b.text, b.firstLine = append(b.text[:0], r.rest...), r.line
	for size := max(blockBytes, len(b.text)); ; size = min(2*size, maxRecordBytes+1) {
		if err := r.fill(b, size); err != nil {
			return nil, err
		}
		end, err := r.cutter.cut(b.text, r.ended)
		switch {
		case end > 0:
			r.rest, b.text = append(r.rest[:0], b.text[end:]...), b.text[:end]
			r.line += delimited.CountLines(b.text)
			return b, nil
		case err == nil && len(b.text) > maxRecordBytes:
			if err = r.cutter.diagnose(b.text); err == nil {
				err = fmt.Errorf("its record is longer than the limit of %d MiB; split it, or load it as Parquet", maxRecordBytes>>20)
			}
		case err == nil && r.ended:
			b.release()
			return nil, nil
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", r.line, err)
		}
	}
}

func (r *blockReader) fill(b *block, size int) error {
	b.text = slices.Grow(b.text, max(0, size-len(b.text)))
	for !r.ended && len(b.text) < size {
		n, err := r.source.Read(b.text[len(b.text):size])
		if b.text, r.ended = b.text[:len(b.text)+n], errors.Is(err, io.EOF); err != nil && !r.ended {
			return withLineNumber(err, r.line, b.text)
		}
	}
	return nil
}

// blocks returns a reader of the records below the file's header. The caller must call done.
func (f *File) blocks(progress func(int64)) (_ *blockReader, done func(), err error) {
	text, done, err := f.text(progress)
	if err != nil {
		return nil, nil, err
	}
	if f.header == nil {
		return &blockReader{source: text, cutter: new(jsonCutter), line: 1}, done, nil
	}
	if _, err := io.CopyN(io.Discard, text, int64(f.header.End)); err != nil {
		done()
		return nil, nil, err
	}
	return &blockReader{source: f.header.FillLevels(text), cutter: csvCutter{&f.header.Dialect}, line: f.header.NextLine}, done, nil
}

// eachText visits the file's blocks in order, on the calling goroutine.
func (f *File) eachText(visit func(text []byte, firstLine int64) error) error {
	blocks, done, err := f.blocks(nil)
	if err != nil {
		return err
	}
	defer done()
	for {
		b, err := blocks.next()
		if b == nil {
			return err
		}
		err = visit(b.text, b.firstLine)
		if b.release(); err != nil {
			return err
		}
	}
}
