package parquetio

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"lakefs-mount/parquetio/internal/arrowmeta"
	"lakefs-mount/schema"
)

// encodeFooter encodes a FileMetaData. The field ids here are those of parquet.thrift.
func encodeFooter(s schema.Schema, groups []format.RowGroup) ([]byte, error) {
	const version, typeDefinedOrder, usualChunkBytes = 1, 1, 128
	elements, paths := writeSchema(s)
	t := thriftWriter{out: make([]byte, 0, usualChunkBytes*len(paths)*(len(groups)+1))}
	t.integer(1, thriftI32, version)
	t.list(2, thriftStruct, len(elements))
	for i := range elements {
		element, err := encodeThrift(&elements[i])
		if err != nil {
			return nil, err
		}
		t.out = append(t.out, element...)
	}
	var rows int64
	for i := range groups {
		if rows += groups[i].NumRows; len(groups[i].Columns) != len(paths) {
			return nil, errors.New("a row group does not match the schema")
		}
	}
	t.integer(3, thriftI64, rows)
	t.list(4, thriftStruct, len(groups))
	for i := range groups {
		t.element(func() { t.rowGroup(&groups[i], paths) })
	}
	t.keyValues(5, slices.DeleteFunc([]format.KeyValue{
		{Key: arrowmeta.PandasKey, Value: arrowmeta.Pandas(s)},
		{Key: arrowmeta.ArrowKey, Value: arrowmeta.Arrow(s)},
		{Key: untypedKey, Value: untypedEntry(s)},
		hiveCalendarEntry(s, rows),
	}, func(entry format.KeyValue) bool { return entry.Value == "" }))
	t.binary(6, []byte(createdBy))
	if len(paths) > 0 {
		t.list(7, thriftStruct, len(paths))
	}
	for range paths {
		t.element(func() { t.structField(typeDefinedOrder, func() {}) })
	}
	return t.end(), nil
}

// hiveCalendarEntry tells Hive that dates are Gregorian, or it would move those before 1582 by some days.
// A file with no rows has no entry, which keeps it out of SchemaFingerprint, so older files are still served as stored.
func hiveCalendarEntry(s schema.Schema, rows int64) format.KeyValue {
	for _, leaf := range LeafFields(nil, s.Fields) {
		if leaf.Type.Kind == schema.Date && rows > 0 {
			return format.KeyValue{Key: "writer.date.proleptic", Value: "true"}
		}
	}
	return format.KeyValue{}
}

func (t *thriftWriter) rowGroup(g *format.RowGroup, paths [][]string) {
	t.list(1, thriftStruct, len(g.Columns))
	for leaf := range g.Columns {
		t.element(func() {
			t.integer(2, thriftI64, 0) // a deprecated offset, which is still required
			t.structField(3, func() { t.chunk(&g.Columns[leaf].MetaData, paths[leaf]) })
		})
	}
	t.integer(2, thriftI64, g.TotalByteSize)
	t.integer(3, thriftI64, g.NumRows)
	t.integer(5, thriftI64, g.FileOffset)
	t.integer(6, thriftI64, g.TotalCompressedSize)
	t.integer(7, thriftI16, int64(g.Ordinal))
}

func (t *thriftWriter) chunk(m *format.ColumnMetaData, path []string) {
	t.integer(1, thriftI32, int64(m.Type))
	t.list(2, thriftI32, len(m.Encoding))
	for _, encoding := range m.Encoding {
		t.out = binary.AppendVarint(t.out, int64(encoding))
	}
	t.list(3, thriftBinary, len(path))
	for _, name := range path {
		t.text(name)
	}
	t.integer(4, thriftI32, int64(m.Codec))
	t.integer(5, thriftI64, m.NumValues)
	t.integer(6, thriftI64, m.TotalUncompressedSize)
	t.integer(7, thriftI64, m.TotalCompressedSize)
	t.keyValues(8, m.KeyValueMetadata)
	if t.integer(9, thriftI64, m.DataPageOffset); m.DictionaryPageOffset > 0 {
		t.integer(11, thriftI64, m.DictionaryPageOffset)
	}
	if stats := &m.Statistics; stats.NullCount != unknownNulls {
		t.structField(12, func() {
			if t.integer(3, thriftI64, stats.NullCount); stats.MinValue != nil && stats.MaxValue != nil {
				t.binary(5, stats.MaxValue)
				t.binary(6, stats.MinValue)
				t.optionalBool(7, stats.IsMaxValueExact)
				t.optionalBool(8, stats.IsMinValueExact)
			}
		})
	}
	if len(m.EncodingStats) > 0 {
		t.list(13, thriftStruct, len(m.EncodingStats))
	}
	for _, pages := range m.EncodingStats {
		t.element(func() {
			t.integer(1, thriftI32, int64(pages.PageType))
			t.integer(2, thriftI32, int64(pages.Encoding))
			t.integer(3, thriftI32, int64(pages.Count))
		})
	}
}
