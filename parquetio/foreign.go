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

// unknownNulls stands for a count that a footer leaves out.
const unknownNulls = -1

// OpenExternal reads the footer of a file in a table of another format, whose own schema says what the
// columns mean. So of the footer's entries only Spark's calendar counts, an INT96 is in microseconds, and Schema has the
// file's field ids. Its chunks can be linked and made like those of a stored file. It also returns the footer's checksum.
func OpenExternal(r io.ReaderAt, size int64) (f *File, checksum uint64, err error) {
	var footer []byte
	err = storage.Reread(r, func() (err error) {
		f = &File{reader: r, foreign: true}
		if footer, err = f.readFooter(size); err == nil {
			_, err = f.parseStructure(footer)
		}
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	for leaf, field := range leafFields(nil, f.layout.Schema.Fields) {
		if f.physical[leaf].kind == format.Int96 {
			f.physical[leaf].normalize, field.Type.Unit = f.int96Reader(leaf, schema.Micro), schema.Micro
		}
	}
	f.layout = batch.NewLayout(f.layout.Schema)
	if err := f.keepPortable(footer); err != nil {
		return nil, 0, err
	}
	f.joinVariants(f.annotatedVariants)
	return f, xxh3.Hash(footer), nil
}

// FooterChecksum returns the checksum that OpenForeign would, without parsing the footer.
func FooterChecksum(r io.ReaderAt, size int64) (uint64, error) {
	footer, err := (&File{reader: r}).readFooter(size)
	return xxh3.Hash(footer), err
}

// nullCounts is what format.FileMetaData cannot tell of a footer: whether a count is 0, or absent.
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

// keepPortable leaves in the description of each chunk only what stays true in a footer of ours.
func (f *File) keepPortable(footer []byte) error {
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
			} else if f.hasSoundBounds(leaf, &m.Statistics) {
				stats.MinValue, stats.MaxValue = m.Statistics.MinValue, m.Statistics.MaxValue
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

// hasSoundBounds is false for floats, as writers differ in what they do with a NaN, and for bytes that an old writer may have ordered as signed.
func (f *File) hasSoundBounds(leaf int, stats *format.Statistics) bool {
	p := &f.physical[leaf]
	isWhole := func(bound []byte) bool { return bound != nil && (p.width == 0 || len(bound) == p.width) }
	return len(f.footer.ColumnOrders) == f.NumLeaves() && p.normalize == nil && !f.layout.Leaves[leaf].Field.Type.Kind.IsFloat() &&
		isWhole(stats.MinValue) && isWhole(stats.MaxValue)
}

// hasBrokenBounds finds those of a string that were cut inside a character, or so that the upper one is the lower of the two.
func (f *File) hasBrokenBounds(leaf int, stats *format.Statistics) bool {
	least, most := stats.MinValue, stats.MaxValue
	return f.layout.Leaves[leaf].Field.Type.Kind == schema.String &&
		(!utf8.Valid(least) || !utf8.Valid(most) || most != nil && bytes.Compare(least, most) > 0)
}

// AllowAnyBytes makes a leaf of strings decode as binary values, which need not be UTF-8. It must come before any reading.
func (f *File) AllowAnyBytes(leaf int) {
	if t := &leafFields(nil, f.layout.Schema.Fields)[leaf].Type; t.Kind == schema.String {
		t.Kind = schema.Binary
		f.layout = batch.NewLayout(f.layout.Schema)
	}
}

// CanLink reports whether a leaf's bytes can stand under a footer of ours. Those of a stored file always can.
func (g *RowGroup) CanLink(leaf int) bool {
	return !g.file.foreign || g.file.hasCommonForm(g.index, leaf) && g.file.chunk(g.index, leaf).Statistics.NullCount >= 0
}

// ReadsAs reports whether every reader takes a file from OpenForeign, as it is, for one of ours with a schema.
func (f *File) ReadsAs(s schema.Schema) bool {
	elements, _ := writeSchema(s)
	isSame := func(a, b format.SchemaElement) bool {
		return a.Name == b.Name && a.RepetitionType == b.RepetitionType && a.Type == b.Type && a.FieldID == b.FieldID
	}
	_, hasPandas := f.entry(arrowmeta.PandasKey)
	if f.badBounds || hasPandas || arrowmeta.Pandas(s) != "" || s.String() != f.Schema().String() || !slices.EqualFunc(elements[1:], f.footer.Schema[1:], isSame) {
		return false
	}
	if text, found := f.entry(arrowmeta.ArrowKey); found && !arrowmeta.AddsNothing(s.Fields, text) {
		return false
	}
	for group := range f.NumRowGroups() {
		for leaf := range f.NumLeaves() {
			if !f.hasCommonForm(group, leaf) {
				return false
			}
		}
	}
	return true
}
