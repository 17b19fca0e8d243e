package parquetio

import (
	"bytes"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio/internal/arrowmeta"
	"lakefs-mount/schema"
)

// unknownNulls is the null count of a chunk whose footer gives none.
const unknownNulls = -1

// OpenExternal reads the footer of a file in an attached table, and also returns the footer's checksum. The table's schema
// decides what the columns mean, so the footer's Arrow and pandas entries are ignored. Spark's calendar still applies, and an
// INT96 is read as microseconds. The chunks can be linked and rewritten like those of a stored file.
func OpenExternal(r io.ReaderAt, size int64) (f *File, checksum uint64, err error) {
	var footer []byte
	err = storage.Reread(r, func() (err error) {
		f = &File{reader: r, external: true}
		if footer, err = f.readFooter(size); err == nil {
			_, err = f.parseStructure(footer)
		}
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	for leaf, field := range LeafFields(nil, f.layout.Schema.Fields) {
		if f.physical[leaf].kind == format.Int96 {
			f.physical[leaf].normalize, field.Type.Unit = f.int96Reader(leaf, schema.Micro), schema.Micro
		}
	}
	f.layout = batch.NewLayout(f.layout.Schema)
	if err := f.keepPortableMetadata(footer); err != nil {
		return nil, 0, err
	}
	f.joinVariants(f.annotatedVariants)
	return f, xxh3.Hash(footer), nil
}

// FooterChecksum returns the same checksum as OpenExternal, without parsing the footer.
func FooterChecksum(r io.ReaderAt, size int64) (uint64, error) {
	footer, err := (&File{reader: r}).readFooter(size)
	return xxh3.Hash(footer), err
}

// nullCounts decodes only a footer's null counts, because format.FileMetaData cannot tell a count of 0 from an absent count.
type nullCounts struct {
	RowGroups []struct {
		Columns []struct {
			MetaData struct {
				Statistics struct {
					NullCount thrift.Null[int64] `thrift:"3,optional"`
				} `thrift:"12,optional"`
			} `thrift:"3,optional"`
		} `thrift:"1,required"`
	} `thrift:"4,required"`
}

// keepPortableMetadata reduces each chunk's metadata to what stays true in a footer that we write. Of the statistics, it keeps
// only the counts and bounds that every writer computes alike.
func (f *File) keepPortableMetadata(footer []byte) error {
	var counts nullCounts
	if _, err := decodeThrift(footer, &counts); err != nil || len(counts.RowGroups) != f.NumRowGroups() {
		return invalid("its footer is corrupt")
	}
	for group, counted := range counts.RowGroups {
		for leaf := range min(f.NumLeaves(), len(counted.Columns)) {
			m, stats := f.chunk(group, leaf), format.Statistics{NullCount: unknownNulls}
			if count := counted.Columns[leaf].MetaData.Statistics.NullCount; count.Valid || f.layout.Leaves[leaf].MaxDef == 0 {
				stats.NullCount = count.V
			}
			if f.hasBrokenBounds(leaf, &m.Statistics) {
				f.badBounds = true
			} else if f.hasTrustedBounds(leaf, &m.Statistics) {
				stats.MinValue, stats.MaxValue = m.Statistics.MinValue, m.Statistics.MaxValue
				stats.IsMinValueExact, stats.IsMaxValueExact = m.Statistics.IsMinValueExact, m.Statistics.IsMaxValueExact
			}
			*m = format.ColumnMetaData{
				Type: m.Type, Encoding: m.Encoding, Codec: m.Codec, NumValues: m.NumValues, Statistics: stats,
				TotalUncompressedSize: m.TotalUncompressedSize, TotalCompressedSize: m.TotalCompressedSize,
				DataPageOffset: m.DataPageOffset, DictionaryPageOffset: m.DictionaryPageOffset,
			}
		}
	}
	return nil
}

// hasTrustedBounds reports whether a chunk's bounds can be carried over. The bounds of floats cannot, as writers differ on NaN.
// Nor can the bounds in a file with no column orders, whose writer may have compared bytes as signed.
func (f *File) hasTrustedBounds(leaf int, stats *format.Statistics) bool {
	p := &f.physical[leaf]
	isValid := func(bound []byte) bool { return bound != nil && (p.width == 0 || len(bound) == p.width) }
	return len(f.footer.ColumnOrders) == f.NumLeaves() && p.normalize == nil && !f.layout.Leaves[leaf].Field.Type.Kind.IsFloat() &&
		isValid(stats.MinValue) && isValid(stats.MaxValue)
}

// hasBrokenBounds reports whether a string's bounds were truncated inside a character, or so that the maximum is below the minimum.
func (f *File) hasBrokenBounds(leaf int, stats *format.Statistics) bool {
	least, most := stats.MinValue, stats.MaxValue
	return f.layout.Leaves[leaf].Field.Type.Kind == schema.String &&
		(!utf8.Valid(least) || !utf8.Valid(most) || most != nil && bytes.Compare(least, most) > 0)
}

// AllowAnyBytes makes a leaf of strings decode as binary values, which need not be UTF-8. Call it before reading any rows.
func (f *File) AllowAnyBytes(leaf int) {
	if t := &LeafFields(nil, f.layout.Schema.Fields)[leaf].Type; t.Kind == schema.String {
		t.Kind = schema.Binary
		f.layout = batch.NewLayout(f.layout.Schema)
	}
}

// CanLink reports whether a leaf's chunk can be served unchanged under a footer that we write. That is always so for a stored
// file. An external chunk also needs a null count, because parquet-go would write an absent count as 0.
func (g *RowGroup) CanLink(leaf int) bool {
	return !g.file.external || g.file.isPortable(g.index, leaf) && g.file.chunk(g.index, leaf).Statistics.NullCount >= 0
}

// ReadsAs reports whether a file from OpenExternal can be served unchanged, because every reader sees exactly the schema s in it.
func (f *File) ReadsAs(s schema.Schema) bool {
	elements, _ := writeSchema(s)
	isSame := func(a, b format.SchemaElement) bool {
		return a.Name == b.Name && a.RepetitionType == b.RepetitionType && a.Type == b.Type && a.FieldID == b.FieldID
	}
	_, hasPandas := f.footerEntry(arrowmeta.PandasKey)
	if f.badBounds || hasPandas || arrowmeta.Pandas(s) != "" || s.String() != f.Schema().String() || !slices.EqualFunc(elements[1:], f.footer.Schema[1:], isSame) {
		return false
	}
	if text, found := f.footerEntry(arrowmeta.ArrowKey); found && !arrowmeta.AddsNothing(s.Fields, text) {
		return false
	}
	for group := range f.NumRowGroups() {
		for leaf := range f.NumLeaves() {
			if !f.isPortable(group, leaf) {
				return false
			}
		}
	}
	return true
}
