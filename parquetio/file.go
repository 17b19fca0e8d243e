// Package parquetio reads and writes Parquet files, a page or column chunk at a time. It knows nothing of tables, and is not
// part of the public API. To work with tables, use package versions.
//
// A File is a user's input (Open), a file that a Writer stored (OpenStored), or a file of an attached table (OpenExternal).
// Each RowGroup can be decoded (Scan, Pages), copied into a table (CopyChunk), or filtered and converted page by page
// (Rewrite). A Slot filters a chunk into a size that is known beforehand. A Writer lays out chunks from those sources and from Encode, or links to chunks that stay in another file. Below
// this package, pagecodec decodes page encodings, and arrowmeta handles the footer entries of Arrow and pandas.
//
// No input is trusted: every size is bounded before memory is taken for it, and damage is an error that wraps ErrInvalid.
// Statistics are always computed from the values. Every chunk that a Writer stores has a checksum in the footer, so the
// footer's checksum covers the whole file.
//
// A File and a ChecksumRange may be used from several goroutines at once. Other types may not.
package parquetio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/storage"
	"lakefs-mount/parquetio/internal/arrowmeta"
	"lakefs-mount/schema"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerBytes   = 8 // the footer's length, and the magic

	maxFooterBytes = 64 << 20
	maxPageBytes   = 256 << 20
)

// ErrInvalid marks a file that is truncated, corrupt or not Parquet.
var ErrInvalid = errors.New("not a valid Parquet file")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}

// File is a Parquet file whose footer has been read and checked.
type File struct {
	Hints arrowmeta.Hints // what the writer recorded about the columns beyond their types

	reader      io.ReaderAt
	footer      format.FileMetaData
	footerStart int64
	footerBytes int64
	checksum    uint64 // the footer's checksum, for a stored file
	stored      bool   // from OpenStored, so its chunks must match their checksums
	external    bool   // from OpenExternal
	badBounds   bool   // an external file has bounds that would break or mislead some reader
	layout      *batch.Layout
	physical    []physical // by leaf

	annotatedVariants map[leafRange]bool // the variant groups, for joinVariants
}

// Open reads the footer of any Parquet file.
func Open(r io.ReaderAt, size int64) (*File, error) {
	f := &File{reader: r}
	footer, err := f.readFooter(size)
	if err != nil {
		return nil, err
	}
	return f, f.parseFooter(footer)
}

// OpenStored reads the footer of a file for which Writer.Close returned the
// given checksum. Whatever is then read from the file is verified.
func OpenStored(r io.ReaderAt, size int64, checksum uint64) (*File, error) {
	f := &File{reader: r, stored: true, checksum: checksum}
	var footer []byte
	err := storage.Reread(r, func() (err error) {
		if footer, err = f.readFooter(size); err == nil && xxh3.Hash(footer) != checksum {
			err = invalid("its footer does not match its checksum")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, f.parseFooter(footer)
}

// On returns the same file, read from another reader of its bytes. So a parsed footer can outlive the descriptor that it came from.
func (f *File) On(r io.ReaderAt) *File {
	same := *f
	same.reader = r
	return &same
}

func (f *File) readAt(buffer []byte, offset int64) error { return readAt(f.reader, buffer, offset) }

func readAt(file io.ReaderAt, buffer []byte, offset int64) error {
	n, err := file.ReadAt(buffer, offset)
	switch {
	case n == len(buffer):
		return nil
	case errors.Is(err, io.EOF):
		return invalid("it became shorter while it was read")
	}
	return readError{err}
}

// readError is a failure of the underlying reader. It does not mean that the file is damaged.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

func (f *File) readFooter(size int64) ([]byte, error) {
	var head [len(magic)]byte
	var trailer [trailerBytes]byte
	if size < int64(len(head)+len(trailer)) {
		return nil, invalid("it has only %d bytes", size)
	}
	if err := f.readAt(head[:], 0); err != nil {
		return nil, err
	} else if err := f.readAt(trailer[:], size-trailerBytes); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(trailer[:]))
	f.footerStart, f.footerBytes = size-trailerBytes-length, length
	switch {
	case string(head[:]) == encryptedMagic:
		return nil, errEncrypted
	case string(head[:]) != magic:
		return nil, invalid("it does not start with %s", magic)
	case string(trailer[4:]) != magic:
		return nil, invalid("it has no footer, so it is truncated or still being written")
	case f.footerStart < int64(len(magic)):
		return nil, invalid("its footer is said to be longer than the file")
	case length > maxFooterBytes:
		return nil, fmt.Errorf("its footer has %d bytes and the limit is %d; write it with larger row groups or less metadata", length, maxFooterBytes)
	}
	footer := make([]byte, length)
	return footer, f.readAt(footer, f.footerStart)
}

var errEncrypted = errors.New("it is encrypted; write it again without encryption")

// parseStructure decodes the footer, and checks its schema and row groups. parseFooter then applies what Arrow, pandas and Spark add.
func (f *File) parseStructure(footer []byte) (rows int64, err error) {
	if _, err := decodeThrift(footer, &f.footer); errors.Is(err, errFooterLimit) {
		return 0, err
	} else if err != nil {
		return 0, invalid("its footer is corrupt: %w", err)
	}
	if f.footer.EncryptionAlgorithm.Value != nil {
		return 0, errEncrypted
	}
	r := schemaReader{keepsIDs: f.external || f.stored, keepsJSON: f.footer.CreatedBy == createdBy}
	s, physicals, err := r.read(f.footer.Schema)
	if err != nil {
		return 0, err
	}
	f.layout, f.physical, f.annotatedVariants = batch.NewLayout(s), physicals, r.variants
	if rows, err = f.checkRowGroups(); err == nil {
		f.rebaseJulianCalendar()
	}
	return rows, err
}

func (f *File) parseFooter(footer []byte) error {
	rows, err := f.parseStructure(footer)
	if err != nil {
		return err
	}
	f.noteSparkVariants()
	f.joinVariants(f.annotatedVariants)
	s := f.layout.Schema
	f.noteAnnotations()
	if text, found := f.footerEntry(arrowmeta.PandasKey); found {
		f.Hints.ApplyPandas(s.Fields, rows, text)
	}
	if text, found := f.footerEntry(arrowmeta.ArrowKey); found {
		if err := f.Hints.ApplyArrow(s.Fields, text); err != nil {
			return invalid("%w", err)
		}
		// If Parquet's schema says that a timestamp is wall-clock time, it overrules Arrow's zone. INT96 has no way to say so.
		for leaf, field := range LeafFields(nil, s.Fields) {
			if f.layout.Leaves[leaf].Field.Type.Zone == "" && f.physical[leaf].kind != format.Int96 {
				field.Type.Zone = ""
			}
		}
	}
	f.layout = batch.NewLayout(s)
	f.maskIntegersWithNulls()
	return f.chooseInt96Units()
}

func (f *File) footerEntry(key string) (value string, found bool) {
	for _, entry := range f.footer.KeyValueMetadata {
		if entry.Key == key {
			return entry.Value, true
		}
	}
	return "", false
}

// noteAnnotations adds to the hints the fields whose annotation has no counterpart among our types.
func (f *File) noteAnnotations() {
	for i := range f.footer.Schema {
		switch e := &f.footer.Schema[i]; e.LogicalType.Value.(type) {
		case *format.GeometryType, *format.GeographyType:
			f.Hints.Extensions = append(f.Hints.Extensions, arrowmeta.Extension{Field: e.Name, Type: "geometry"})
		}
	}
}

func (f *File) checkRowGroups() (rows int64, err error) {
	for g := range f.footer.RowGroups {
		group := &f.footer.RowGroups[g]
		if rows += group.NumRows; group.NumRows < 0 || rows < 0 || len(group.Columns) != len(f.physical) {
			return 0, invalid("row group %d does not match the schema", g)
		}
		for leaf := range group.Columns {
			if group.Columns[leaf].FilePath != "" {
				return 0, errors.New("it only describes other files; load those")
			}
			m := f.chunk(g, leaf)
			start, size := chunkStart(m), m.TotalCompressedSize
			inFile := start >= int64(len(magic)) && size >= 0 && size <= f.footerStart-start
			if group.NumRows > 0 && (!inFile || m.Type != f.physical[leaf].kind || m.NumValues < group.NumRows) {
				return 0, invalid("its footer misdescribes column %q in row group %d", f.layout.Leaves[leaf].Name(), g)
			}
		}
	}
	// Some writers leave the total at zero.
	if f.footer.NumRows != 0 && f.footer.NumRows != rows {
		return 0, invalid("its footer counts %d rows, but its row groups hold %d", f.footer.NumRows, rows)
	}
	return rows, nil
}

func (f *File) maskIntegersWithNulls() {
	for i, column := range f.layout.Columns {
		field := &f.layout.Schema.Fields[i]
		for g := 0; g < f.NumRowGroups() && field.Type.Kind.IsInteger(); g++ {
			field.Masked = field.Masked || f.chunk(g, column.First).Statistics.NullCount > 0
		}
	}
}

func (f *File) chunk(group, leaf int) *format.ColumnMetaData {
	return &f.footer.RowGroups[group].Columns[leaf].MetaData
}

func chunkStart(m *format.ColumnMetaData) int64 {
	if m.DictionaryPageOffset > 0 && m.DictionaryPageOffset < m.DataPageOffset {
		return m.DictionaryPageOffset
	}
	return m.DataPageOffset
}

// Schema returns the file's columns. For a file from Open, their field ids are 0.
func (f *File) Schema() schema.Schema { return f.layout.Schema }

// NumLeaves returns the number of scalar columns, counting those inside nested ones.
func (f *File) NumLeaves() int { return len(f.physical) }

// NumRows returns the number of rows in all row groups.
func (f *File) NumRows() int64 { return f.rowsBefore(f.NumRowGroups()) }

// NumRowGroups returns the number of row groups.
func (f *File) NumRowGroups() int { return len(f.footer.RowGroups) }

// RangeIndex is a pandas index that the footer describes and that no column holds.
type RangeIndex = arrowmeta.RangeIndex
