package versions

import (
	"context"
	"io"

	"lakefs-mount/internal/external/publish"
	"lakefs-mount/internal/read"
)

// The formats of an export that are not text.
const (
	FormatParquet = read.FormatParquet // "parquet"
	FormatDelta   = read.FormatDelta   // "delta", a Delta Lake table
)

// TextFormats returns the formats in which rows can be written as text. "json" is one array.
func TextFormats() []string { return read.TextFormats() }

// ExportOptions are the options of Lake.Export and Lake.ExportDelta.
type ExportOptions struct {
	// Format is FormatParquet, FormatDelta or one of TextFormats. If it is empty, the destination's extension tells.
	Format string
	// RawFormulas, EscapeFormulas and Standard are as in TextExportOptions.
	RawFormulas, EscapeFormulas, Standard bool
	// Progress counts the files of a folder, or the rows that are written as text. It may be nil.
	Progress func(done, total int64)
	// Notice is told of the columns that a Delta table holds differently. It may be nil.
	Notice func(string)
}

// FormatFor returns the format in which Export writes rows to dest, or why the options are invalid.
func (o *ExportOptions) FormatFor(dest string) (string, error) {
	return (*read.ExportOptions)(o).FormatFor(dest)
}

// Export copies a path of the mount, such as "people/v3", to dest, with no mount
// and with every checksum verified. A table's name alone means its newest version.
//
// A folder becomes the folder dest, which must be absent or empty; but rows go
// into one file if dest ends in ".parquet", or if they are written as text, which
// a further ".gz" or ".zst" compresses. A file becomes dest, or goes into it
// if that is a folder. Nothing is overwritten, and a failure leaves no file behind.
// What a killed export leaves does not pass for data, and the next export there removes it.
//
// dest may be an s3:// or hdfs:// URL. There, the files of a folder appear one by one, beside an in-progress file on which
// readers fail. A server that fails may keep some of the files, as the error then says.
// If an export of a single file may have reached the server, the error is ErrOutcomeUnknown.
func (l *Lake) Export(ctx context.Context, from, dest string, options ExportOptions) error {
	if format, err := options.FormatFor(dest); err == nil && format == FormatDelta {
		_, err := l.ExportDelta(ctx, from, dest, options)
		return err
	}
	return l.engine().Export(ctx, from, dest, read.ExportOptions(options))
}

// DeltaExport describes a Delta table after Lake.ExportDelta.
type DeltaExport struct {
	Version              int64 // of the Delta table
	Committed            bool  // false if there was no difference
	Rows                 int64
	Added, Removed, Kept int // counts of files
}

// ExportDelta writes the rows at a path of the mount as a Delta Lake table, in a local folder or at an s3:// or hdfs:// URL.
// If dest holds an earlier export of the same table, whose rows nobody has changed, one commit adds the difference.
// Any other dest that is not empty gives ErrExists.
// If the table has been purged since that export, the earlier versions of the Delta table are erased.
func (l *Lake) ExportDelta(ctx context.Context, from, dest string, options ExportOptions) (DeltaExport, error) {
	result, err := publish.Delta(ctx, l.engine(), from, dest, read.ExportOptions(options))
	return DeltaExport(result), err
}

// TextExportOptions are the options of Rows.WriteText.
type TextExportOptions struct {
	Format string // one of TextFormats
	// RawFormulas writes text in CSV or TSV as it is, even if a spreadsheet would run it as a
	// formula. By default such text gets an apostrophe before it, which loading the file removes.
	RawFormulas bool
	// EscapeFormulas insists on that default: it overrides RawFormulas, and any other format is an error.
	EscapeFormulas bool
	// Standard writes the usual form of the format. By default the text follows the table's text options,
	// such as its delimiter and decimal mark, so that the table loads it back as the same rows.
	Standard bool
	Progress func(done, total int64) // in rows; may be nil
}

// WriteText writes all the rows as text, verifying what it reads. Loading that into a table with the same schema and options gives the same rows.
func (r *Rows) WriteText(ctx context.Context, w io.Writer, options TextExportOptions) error {
	return r.rows.WriteText(ctx, w, read.TextExportOptions(options))
}

// WriteParquet writes all the rows as one Parquet file, verifying what it reads.
func (r *Rows) WriteParquet(ctx context.Context, w io.Writer) error {
	return r.rows.WriteParquet(ctx, w)
}
