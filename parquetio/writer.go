package parquetio

import (
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/schema"
)

// createdBy names us in the footer. Java readers trust statistics only if they can parse this string.
const createdBy = "lakefs-mount version 1.0.0 (build 1)"

// Writer lays chunks out as a Parquet file.
type Writer struct {
	out    io.Writer
	size   int64
	groups []format.RowGroup
}

// NewWriter returns a writer that starts a file on out.
func NewWriter(out io.Writer) *Writer { return &Writer{out: out} }

// Size returns the number of bytes written.
func (w *Writer) Size() int64 { return w.size }

// Accepts reports whether a row group may be added to this file. Some readers need a column to keep its codec, and every reader
// holds the footer in memory, so the footer must stay small.
func (w *Writer) Accepts(chunks []*Chunk) bool {
	const maxGroups, maxChunks = 512, 32 << 10
	if len(w.groups) == 0 {
		return true
	}
	for i, c := range chunks {
		if c.meta.Codec != w.groups[0].Columns[i].MetaData.Codec {
			return false
		}
	}
	return len(w.groups) < maxGroups && len(w.groups)*len(chunks) < maxChunks
}

func (w *Writer) write(data []byte) error {
	if w.size == 0 {
		if _, err := io.WriteString(w.out, magic); err != nil {
			return err
		}
		w.size = int64(len(magic))
	}
	n, err := w.out.Write(data)
	w.size += int64(n)
	return err
}

// WriteRowGroup writes a row group, given a chunk for each leaf.
func (w *Writer) WriteRowGroup(rows int64, chunks []*Chunk) error {
	var columns []format.ColumnChunk
	if len(w.groups) > 0 {
		columns = make([]format.ColumnChunk, 0, len(w.groups[0].Columns))
	}
	w.groups = append(w.groups, format.RowGroup{
		Columns: columns, NumRows: rows, FileOffset: max(w.size, int64(len(magic))), Ordinal: int16(min(len(w.groups), math.MaxInt16)),
	})
	return w.WriteChunks(chunks)
}

// WriteBatch encodes a batch as one row group.
func (w *Writer) WriteBatch(layout *batch.Layout, b *batch.Batch) error {
	chunks, err := EncodeBatch(layout, b)
	if err != nil {
		return err
	}
	defer Recycle(chunks)
	return w.WriteRowGroup(int64(b.Rows), chunks)
}

// WriteChunks adds the chunks of further leaves to the last row group.
func (w *Writer) WriteChunks(chunks []*Chunk) error {
	group := &w.groups[len(w.groups)-1]
	group.Columns = slices.Grow(group.Columns, len(chunks))
	for _, c := range chunks {
		if err := w.write(c.data); err != nil {
			return err
		}
		w.addChunk(c.meta)
	}
	return nil
}

// Recycle frees the chunks' buffers. The chunks, and any loaded row group that they were copied from, must not be used again.
func Recycle(chunks []*Chunk) {
	for _, c := range chunks {
		base.PutBuffer(c.data)
		c.data = nil
	}
}

// addChunk adds to the footer a chunk that ends at the current size of the file.
func (w *Writer) addChunk(m format.ColumnMetaData) {
	group, start := &w.groups[len(w.groups)-1], w.size-m.TotalCompressedSize
	if m.DataPageOffset > 0 {
		m.DictionaryPageOffset = start
	}
	m.DataPageOffset += start
	group.Columns = append(group.Columns, format.ColumnChunk{MetaData: m})
	group.TotalByteSize += m.TotalUncompressedSize
	group.TotalCompressedSize += m.TotalCompressedSize
}

// Footer returns the end of a file with the row groups so far: the footer, its length and the magic number. The footer does
// not depend on where it stands, so unused bytes may come before it.
func (w *Writer) Footer(s schema.Schema) ([]byte, error) {
	footer, err := encodeFooter(s, w.groups)
	return append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...), err
}

// DropEntries leaves the checksum and shape of every chunk so far out of the footer. Only a stored file needs them. Growth counts on
// the room that they take, since a chunk's offsets get longer among slots.
func (w *Writer) DropEntries() {
	for _, group := range w.groups {
		for leaf := range group.Columns {
			group.Columns[leaf].MetaData.KeyValueMetadata = nil
		}
	}
}

// Close writes the footer and returns its checksum, which OpenStored needs.
// With no row groups, the result is a valid file of no rows.
func (w *Writer) Close(s schema.Schema) (checksum uint64, err error) {
	footer, err := w.Footer(s)
	if err != nil {
		return 0, err
	}
	return xxh3.Hash(footer[:len(footer)-trailerBytes]), w.write(footer)
}

// SchemaFingerprint hashes all that a footer says about a schema. Files with equal fingerprints have the same schema for every reader.
func SchemaFingerprint(s schema.Schema) (uint64, error) {
	return NewWriter(io.Discard).Close(s)
}

// detachedMeta returns a chunk's metadata with offsets that count from the chunk's own start.
func (f *File) detachedMeta(group, leaf int) format.ColumnMetaData {
	m := *f.chunk(group, leaf)
	m.DataPageOffset, m.DictionaryPageOffset = m.DataPageOffset-chunkStart(&m), 0
	return m
}

// Outline describes a column chunk without holding its bytes.
type Outline struct {
	meta format.ColumnMetaData // offsets count from the chunk's start
}

// Size returns the length of the chunk.
func (o *Outline) Size() int64 { return o.meta.TotalCompressedSize }

// Outline returns the outline of one of the file's chunks, and the chunk's offset.
func (f *File) Outline(group, leaf int) (o Outline, offset int64) {
	return Outline{f.detachedMeta(group, leaf)}, chunkStart(f.chunk(group, leaf))
}

// Link adds a chunk to the last row group without writing it. It calls splice instead, which puts the chunk's bytes in the output.
func (w *Writer) Link(o Outline, splice func()) error {
	if err := w.write(nil); err != nil { // the magic goes first
		return err
	}
	splice()
	w.size += o.Size()
	w.addChunk(o.meta)
	return nil
}

// Prepare does the work that this package does once in a process, so that a server's first reader need not wait for it.
func Prepare() {
	EncoderFingerprint()
	footer, _ := encodeFooter(schema.Schema{}, nil) // the libraries build their codecs on first use
	_, _ = decodeThrift(footer, new(format.FileMetaData))
	_, _ = decodeThrift([]byte{0}, new(format.PageHeader))
}
