// Package spill keeps data on disk while memory is short. A File holds columns. A Sorter sorts any number of records by key in
// bounded memory, and yields records with equal keys in any order. The temporary files have no names, so they never outlive the
// process.
package spill

import (
	"encoding/binary"
	"fmt"
	"os"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/storage/localfs"
)

const bufferBytes = 1 << 20

// File holds columns in a temporary file, which it creates in Dir on first use. It is not safe for concurrent use.
type File struct {
	Dir string

	file    *os.File
	written int64
	pending []byte
}

// Extent locates the columns that one call of Put stored.
type Extent struct{ offset, size int64 }

// Put stores a copy of the columns.
func (f *File) Put(columns ...batch.Column) (Extent, error) {
	start := len(f.pending)
	for i := range columns {
		f.pending = pack(f.pending, &columns[i])
	}
	extent := Extent{f.written + int64(start), int64(len(f.pending) - start)}
	if len(f.pending) < bufferBytes {
		return extent, nil
	}
	return extent, f.flush()
}

func (f *File) flush() (err error) {
	if len(f.pending) == 0 {
		return nil
	}
	if f.file == nil {
		if f.file, err = localfs.Scratch(f.Dir); err != nil {
			return err
		}
	}
	n, err := f.file.Write(f.pending)
	f.written, f.pending = f.written+int64(n), f.pending[:0]
	return err
}

// Get reads an extent into columns, which must be of the same leaves as in Put. They then point into buffer, which grows as needed.
func (f *File) Get(e Extent, buffer *[]byte, columns []batch.Column) error {
	if err := f.flush(); err != nil {
		return err
	}
	*buffer = batch.Resize(*buffer, int(e.size))
	if _, err := f.file.ReadAt(*buffer, e.offset); err != nil {
		return fmt.Errorf("reading rows back from a temporary file: %w", err)
	}
	rest := *buffer
	for i := range columns {
		rest = unpack(&columns[i], rest)
	}
	return nil
}

// Close deletes the temporary file.
func (f *File) Close() {
	if f.file != nil {
		_ = f.file.Close() // the contents are no longer needed
	}
	*f = File{Dir: f.Dir}
}

func pack(dst []byte, c *batch.Column) []byte {
	dst = batch.AppendSized(batch.AppendSized(dst, c.Def), c.Rep)
	if c.Width > 0 {
		return batch.AppendSized(dst, c.Data)
	}
	dst = binary.AppendUvarint(dst, uint64(len(c.Spans)))
	for i := range c.Spans {
		dst = batch.AppendSized(dst, c.Value(i))
	}
	return dst
}

func unpack(c *batch.Column, src []byte) (rest []byte) {
	c.Def, rest = batch.CutSized(src)
	if c.Rep, rest = batch.CutSized(rest); c.Width > 0 {
		c.Data, rest = batch.CutSized(rest)
		return rest
	}
	values, rest := batch.CutNumber(rest)
	c.Data, c.Spans = src, batch.Resize(c.Spans, int(values))
	for i := range c.Spans {
		var value []byte
		value, rest = batch.CutSized(rest)
		end := len(src) - len(rest)
		c.Spans[i] = batch.Span{Start: uint32(end - len(value)), End: uint32(end)}
	}
	return rest
}
