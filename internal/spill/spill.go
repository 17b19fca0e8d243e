// Package spill keeps columns on disk while memory is short. Its file has no
// name, so nothing outlives the process.
package spill

import (
	"encoding/binary"
	"fmt"
	"os"

	"lakefs-mount/internal/batch"
	"lakefs-mount/internal/storage"
)

const bufferBytes = 1 << 20

// File is for one goroutine. It makes its file in Dir when it first needs one.
type File struct {
	Dir string

	file    *os.File
	written int64
	pending []byte
}

// Extent locates what one Put stored.
type Extent struct{ offset, size int64 }

// Put stores a copy of some columns.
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
		if f.file, err = storage.Scratch(f.Dir); err != nil {
			return err
		}
	}
	n, err := f.file.Write(f.pending)
	f.written, f.pending = f.written+int64(n), f.pending[:0]
	return err
}

// Get fills columns of the kinds that Put was given. They then lie in the buffer, which it grows if need be.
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

// Close frees the space.
func (f *File) Close() {
	if f.file != nil {
		_ = f.file.Close() // nothing in it is needed again
	}
	*f = File{Dir: f.Dir}
}

func pack(dst []byte, c *batch.Column) []byte {
	sized := func(part []byte) { dst = append(binary.AppendUvarint(dst, uint64(len(part))), part...) }
	sized(c.Def)
	sized(c.Rep)
	if c.Width > 0 {
		sized(c.Data)
		return dst
	}
	dst = binary.AppendUvarint(dst, uint64(len(c.Spans)))
	for i := range c.Spans {
		sized(c.Value(i))
	}
	return dst
}

func unpack(c *batch.Column, src []byte) (rest []byte) {
	at := 0
	number := func() int {
		n, size := binary.Uvarint(src[at:])
		at += size
		return int(n)
	}
	sized := func() []byte {
		size := number()
		at += size
		return src[at-size : at]
	}
	c.Def, c.Rep = sized(), sized()
	if c.Width > 0 {
		c.Data = sized()
		return src[at:]
	}
	c.Data, c.Spans = src, batch.Resize(c.Spans, number())
	for i := range c.Spans {
		size := len(sized())
		c.Spans[i] = batch.Span{Start: uint32(at - size), End: uint32(at)}
	}
	return src[at:]
}
