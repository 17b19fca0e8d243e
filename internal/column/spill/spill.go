// Package spill keeps data on disk while memory is short. A File holds bytes or columns. A Sorter sorts any number of records by key in
// bounded memory, and yields records with equal keys in any order. The temporary files have no names, so they never outlive the
// process.
package spill

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/storage/localfs"
)

const bufferBytes = 1 << 20

// File holds bytes or columns in a temporary file, which it creates in Dir when needed. Only ReadAt may be called concurrently.
type File struct {
	Dir string
	// BufferBytes is how much is gathered in memory before it is written. The default is bufferBytes.
	BufferBytes int

	file    *os.File
	written int64
	pending []byte
}

// Size returns the number of bytes stored.
func (f *File) Size() int64 { return f.written + int64(len(f.pending)) }

// Append stores a copy of data.
func (f *File) Append(data []byte) error {
	if len(f.pending)+len(data) < cmp.Or(f.BufferBytes, bufferBytes) {
		f.pending = append(f.pending, data...)
		return nil
	}
	return cmp.Or(f.flush(), f.write(data))
}

// ReadAt fills buffer from an offset. The range must be what one Append stored, or else must have been flushed.
func (f *File) ReadAt(buffer []byte, offset int64) error {
	if offset >= f.written {
		copy(buffer, f.pending[offset-f.written:])
	} else if _, err := f.file.ReadAt(buffer, offset); err != nil {
		return fmt.Errorf("reading rows back from a temporary file: %w", err)
	}
	return nil
}

// Extent locates the columns that one call of Put stored.
type Extent struct{ offset, size int64 }

// Put stores a copy of the columns.
func (f *File) Put(columns ...batch.Column) (Extent, error) {
	start := f.Size()
	for i := range columns {
		f.pending = pack(f.pending, &columns[i])
	}
	extent := Extent{start, f.Size() - start}
	return extent, f.Append(nil) // flushes a full buffer
}

func (f *File) flush() error {
	data := f.pending
	f.pending = f.pending[:0]
	return f.write(data)
}

func (f *File) write(data []byte) (err error) {
	if len(data) == 0 {
		return nil
	}
	if f.file == nil {
		if f.file, err = localfs.Scratch(f.Dir); err != nil {
			return err
		}
	}
	n, err := f.file.Write(data)
	f.written += int64(n)
	return err
}

// Get reads an extent into columns, which must be of the same leaves as in Put. They then point into buffer, which grows as needed.
func (f *File) Get(e Extent, buffer *[]byte, columns []batch.Column) error {
	if err := f.flush(); err != nil {
		return err
	}
	*buffer = batch.Resize(*buffer, int(e.size))
	if err := f.ReadAt(*buffer, e.offset); err != nil {
		return err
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
