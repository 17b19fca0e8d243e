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
	"lakefs-mount/parquetio/internal/arrowmeta"
	"lakefs-mount/schema"
)

// Java readers trust statistics only if they can parse this.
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

// Accepts reports whether a row group may follow those already written. Some
// readers need a column to keep its codec, and all must hold the footer in memory.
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

// WriteChunks writes the chunks of further leaves of the last row group.
func (w *Writer) WriteChunks(chunks []*Chunk) error {
	for _, c := range chunks {
		if err := w.write(c.data); err != nil {
			return err
		}
		w.record(c.meta)
	}
	return nil
}

// Recycle ends the life of some chunks, and of the loaded group that they were adopted from.
func Recycle(chunks []*Chunk) {
	for _, c := range chunks {
		base.PutBuffer(c.data)
		c.data = nil
	}
}

// record notes a chunk that ends the file so far.
func (w *Writer) record(m format.ColumnMetaData) {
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
	tail, err := encodeTail(s, w.groups)
	if err != nil {
		return 0, err
	}
	return xxh3.Hash(tail[:len(tail)-trailerBytes]), w.write(tail)
}

// encodeTail returns the footer and trailer for row groups, whose columns it names after s.
func encodeTail(s schema.Schema, groups []format.RowGroup) ([]byte, error) {
	elements, paths := writeSchema(s)
	footer := format.FileMetaData{Version: 1, Schema: elements, RowGroups: append([]format.RowGroup{}, groups...), CreatedBy: createdBy}
	for range paths {
		footer.ColumnOrders = append(footer.ColumnOrders, format.ColumnOrder{Value: new(format.TypeDefinedOrder)})
	}
	for g := range footer.RowGroups {
		group := &footer.RowGroups[g]
		if len(group.Columns) != len(paths) {
			return nil, errors.New("a row group does not match the schema")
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
	return append(binary.LittleEndian.AppendUint32(encoded, uint32(len(encoded))), magic...), err
}

// SchemaFingerprint digests all that a footer says about a schema. Files with one
// fingerprint look alike to every reader.
func SchemaFingerprint(s schema.Schema) (uint64, error) {
	return NewWriter(io.Discard).Close(s)
}
