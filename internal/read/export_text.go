package read

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/lake"
)

// TextFormats returns the formats in which rows can be written as text. "json" is one array.
func TextFormats() []string {
	return []string{string(textio.CSV), string(textio.TSV), string(textio.JSONLines), string(textio.JSON)}
}

// TextExportOptions are documented as versions.TextExportOptions.
type TextExportOptions struct {
	Format                                string
	RawFormulas, EscapeFormulas, Standard bool
	Progress                              func(done, total int64)
}

func checkExport(format string, escapesFormulas bool) error {
	if format != FormatParquet && format != FormatDelta && !slices.Contains(TextFormats(), format) {
		return fmt.Errorf("rows cannot be exported as %q; use %s, %s or one of %s", format, FormatParquet, FormatDelta, strings.Join(TextFormats(), ", "))
	}
	if escapesFormulas && format != string(textio.CSV) && format != string(textio.TSV) {
		return fmt.Errorf("--escape-formulas is for csv and tsv, not %s; give one of those as --format, or leave it out", format)
	}
	return nil
}

// FormatFor returns the format in which Export writes rows to dest, or why the options are invalid.
func (o *ExportOptions) FormatFor(dest string) (string, error) {
	format := cmp.Or(input.FormatOf("."+o.Format), o.Format, input.FormatOf(dest), FormatParquet)
	return format, checkExport(format, o.EscapeFormulas)
}

// WriteText writes all the rows as text, verifying what it reads.
func (r *Rows) WriteText(ctx context.Context, w io.Writer, options TextExportOptions) error {
	if err := checkExport(options.Format, options.EscapeFormulas); err != nil {
		return err
	}
	switch options.Format {
	case FormatParquet:
		return errors.New("parquet is not text; use WriteParquet")
	case FormatDelta:
		return errors.New("delta is not text; use ExportDelta")
	}
	text := textio.NewWriter(w, r.Projection.Layout, textio.Format(options.Format))
	stored, err := r.textOptions(ctx, options.Standard)
	if err != nil {
		return err
	}
	if text.RawFormulas = options.RawFormulas; stored != nil {
		text.Follow(stored)
		text.RawFormulas = text.RawFormulas || stored.Rules.RawFormulas
	}
	text.RawFormulas = text.RawFormulas && !options.EscapeFormulas
	done, total := int64(0), r.Count()
	err = r.Scan(ctx, func(b *batch.Batch) error {
		if done += int64(b.Rows); options.Progress != nil {
			options.Progress(done, total)
		}
		return text.Write(b)
	})
	if err != nil {
		return err
	}
	return text.Close()
}

// textOptions returns the text options that the rows' table has now, or nil if there are none to follow.
func (r *Rows) textOptions(ctx context.Context, isStandard bool) (*textio.Options, error) {
	if isStandard || r.table == nil {
		return nil, nil
	}
	info, err := r.table.Info(ctx)
	if err != nil || !slices.ContainsFunc(lake.TextOptionNames, func(name string) bool { return info.Options[name] != "" }) {
		return nil, err
	}
	return textio.NewOptions(nil, info.Options)
}

func (tr *Tree) exportText(ctx context.Context, from string, dest destination, options TextExportOptions) error {
	rows, err := tr.Rows(ctx, from)
	if err != nil {
		return err
	}
	return dest.writeFile(ctx, func(w io.Writer) (err error) {
		var compressed io.WriteCloser
		switch strings.ToLower(filepath.Ext(dest.String())) {
		case ".gz", ".gzip":
			compressed = gzip.NewWriter(w)
		case ".zst", ".zstd":
			if compressed, err = zstd.NewWriter(w); err != nil {
				return err
			}
		default:
			return rows.WriteText(ctx, w, options)
		}
		return cmp.Or(rows.WriteText(ctx, compressed, options), compressed.Close())
	})
}
