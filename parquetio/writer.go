package parquetio

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/parquetio/internal/arrowmeta"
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
	w.groups = append(w.groups, format.RowGroup{
		NumRows: rows, FileOffset: max(w.size, int64(len(magic))), Ordinal: int16(min(len(w.groups), math.MaxInt16)),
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

// Close writes the footer and returns its checksum, which OpenStored needs.
// With no row groups, the result is a valid file of no rows.
func (w *Writer) Close(s schema.Schema) (checksum uint64, err error) {
	elements, paths := writeSchema(s)
	footer := format.FileMetaData{Version: 1, Schema: elements, RowGroups: append([]format.RowGroup{}, w.groups...), CreatedBy: createdBy}
	for range paths {
		footer.ColumnOrders = append(footer.ColumnOrders, format.ColumnOrder{Value: new(format.TypeDefinedOrder)})
	}
	for g := range footer.RowGroups {
		group := &footer.RowGroups[g]
		if len(group.Columns) != len(paths) {
			return 0, errors.New("a row group does not match the schema")
		}
		footer.NumRows += group.NumRows
		group.Columns = slices.Clone(group.Columns)
		for i, path := range paths {
			group.Columns[i].MetaData.PathInSchema = path
		}
	}
	for _, entry := range []format.KeyValue{
		{Key: arrowmeta.PandasKey, Value: arrowmeta.Pandas(s)},
		{Key: arrowmeta.ArrowKey, Value: arrowmeta.Arrow(s)},
		{Key: untypedKey, Value: untypedEntry(s)},
	} {
		if entry.Value != "" {
			footer.KeyValueMetadata = append(footer.KeyValueMetadata, entry)
		}
	}
	encoded, err := encodeThrift(&footer)
	if err != nil {
		return 0, err
	}
	return xxh3.Hash(encoded), w.write(append(binary.LittleEndian.AppendUint32(encoded, uint32(len(encoded))), magic...))
}

// SchemaFingerprint hashes all that a footer says about a schema. Files with equal fingerprints have the same schema for every reader.
func SchemaFingerprint(s schema.Schema) (uint64, error) {
	return NewWriter(io.Discard).Close(s)
}

// detachedMeta returns a chunk's metadata with offsets that count from the chunk's own start.
func (g *RowGroup) detachedMeta(leaf int) format.ColumnMetaData {
	m := *g.file.chunk(g.index, leaf)
	m.DataPageOffset, m.DictionaryPageOffset = m.DataPageOffset-chunkStart(&m), 0
	return m
}

// LinkRowGroup adds a row group of another file without reading it. For each chunk, it calls link with the chunk's range in
// that file, in place of writing the bytes. The caller splices those ranges into the output.
func (w *Writer) LinkRowGroup(g *RowGroup, link func(offset, size int64)) error {
	err := w.WriteRowGroup(g.Rows(), nil)
	for leaf := 0; leaf < len(g.checkers) && err == nil; leaf++ {
		err = w.LinkChunk(g, leaf, link)
	}
	return err
}

// LinkChunk adds one chunk of another file to the last row group, in the way that LinkRowGroup does.
func (w *Writer) LinkChunk(g *RowGroup, leaf int, link func(offset, size int64)) error {
	if err := w.write(nil); err != nil { // the magic goes first
		return err
	}
	m := g.detachedMeta(leaf)
	link(chunkStart(g.file.chunk(g.index, leaf)), m.TotalCompressedSize)
	w.size += m.TotalCompressedSize
	w.addChunk(m)
	return nil
}
