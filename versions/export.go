package versions

import (
	"context"
	"io"

	"lakefs-mount/internal/external"
	"lakefs-mount/internal/read"
)

// The formats of an export that are not text.
const (
	FormatParquet = read.FormatParquet
	FormatDelta   = read.FormatDelta // a Delta Lake table
)

// TextFormats returns the formats in which rows can be written as text. "json" is one array.
func TextFormats() []string { return read.TextFormats() }

// ExportOptions are the options of Lake.Export.
type ExportOptions = read.ExportOptions

// Export copies a path of the mount, such as "people/v3", to dest, with no mount
// and with every checksum verified. A table's name alone means its newest version.
//
// A folder becomes the folder dest, which must be absent or empty; but rows go
// into one file if dest ends in ".parquet", or if they are written as text, which
// a further ".gz" or ".zst" compresses. A file becomes dest, or goes into it
// if that is a folder. Nothing is overwritten, and a failure leaves no file behind.
// What a killed export leaves does not pass for data, and the next export there removes it.
//
// dest may be an s3:// URL. There, the files of a folder appear one by one, beside an in-progress file on which
// readers fail. A server that fails may keep some, as the error then says. If it may have kept a single file, that is ErrOutcomeUnknown.
func (l *Lake) Export(ctx context.Context, from, dest string, options ExportOptions) error {
	if format, err := options.FormatFor(dest); err == nil && format == FormatDelta {
		_, err := l.ExportDelta(ctx, from, dest, options)
		return err
	}
	return l.engine().Export(ctx, from, dest, options)
}

// DeltaExport describes a Delta table after Lake.ExportDelta.
type DeltaExport = external.DeltaExport

// ExportDelta makes dest, a local folder or an s3:// URL, a Delta Lake table with the rows at a path of the mount. It must be absent, empty, or an
// earlier such export of the same table whose rows nobody has changed; then one commit adds the difference. Any other is ErrExists.
// If the table has been purged since that export, the earlier versions of the Delta table are erased.
func (l *Lake) ExportDelta(ctx context.Context, from, dest string, options ExportOptions) (DeltaExport, error) {
	return external.ExportDelta(ctx, l.engine(), from, dest, options)
}

// TextExportOptions are the options of Rows.WriteText.
type TextExportOptions = read.TextExportOptions

// WriteText writes all the rows as text, verifying what it reads. Loading that into a table with the same schema and options gives the same rows.
func (r *Rows) WriteText(ctx context.Context, w io.Writer, options TextExportOptions) error {
	return r.rows.WriteText(ctx, w, options)
}

// WriteParquet writes all the rows as one Parquet file, verifying what it reads.
func (r *Rows) WriteParquet(ctx context.Context, w io.Writer) error {
	return r.rows.WriteParquet(ctx, w)
}
