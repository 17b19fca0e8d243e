package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"lakefs-mount/fusefs"
	"lakefs-mount/internal/base"
	"lakefs-mount/internal/storage/backends"
	"lakefs-mount/versions"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:  "export LAKE/TABLE[/PATH] DEST",
		Args: cobra.ExactArgs(2), ValidArgsFunction: completeTables(true, cobra.ShellCompDirectiveDefault),
	}
	var options versions.ExportOptions
	formats := append([]string{versions.FormatParquet, versions.FormatDelta}, versions.TextFormats()...)
	cmd.Flags().StringVar(&options.Format, "format", "", "write rows as `FORMAT`: "+strings.Join(formats, ", "))
	cmd.Flags().BoolVar(&options.Standard, "standard", false, "write text in its usual form, and not as the table's text options read it")
	var escapes bool
	addEscapeFlag(cmd, &escapes)
	completeFlag(cmd, "format", formats)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.RawFormulas, options.EscapeFormulas = !escapes, escapes && cmd.Flags().Changed(escapeFlag)
		format, err := options.FormatFor(args[1])
		if err != nil {
			return usageError{err}
		} else if err := checkHidesNoBranch(args[1]); err != nil {
			return err
		}
		if args[1] == "-" && format == versions.FormatParquet && isTerminal(os.Stdout) {
			return usagef("Parquet is not for a terminal; redirect the output, or give a DEST or another --format")
		}
		if format == versions.FormatDelta {
			return exportDelta(cmd.Context(), args[0], args[1])
		}
		lake, path, err := openPath(args[0])
		if err != nil {
			return err
		}
		if format == "csv" || format == "tsv" {
			warnOfTextOptions(cmd.Context(), lake, path, format, options)
		}
		if args[1] == "-" {
			return exportToStdout(cmd.Context(), lake, path, versions.TextExportOptions{
				Format: format, RawFormulas: options.RawFormulas, EscapeFormulas: options.EscapeFormulas, Standard: options.Standard,
			})
		}
		bar := newProgress("export " + args[0])
		defer bar.clear()
		options.Progress = bar.update
		return lake.Export(cmd.Context(), path, args[1], options)
	}
	return cmd
}

const escapeFlag = "escape-formulas"

func addEscapeFlag(cmd *cobra.Command, escapes *bool) {
	cmd.Flags().BoolVar(escapes, escapeFlag, true, "in CSV and TSV, put ' before text that a spreadsheet would run as a formula; =false writes it raw")
}

func exportDelta(ctx context.Context, from, dest string) error {
	if dest == "-" || dest == "" {
		return usagef("a Delta table is exported to a local folder, s3://bucket/prefix or hdfs://namenode/path; give one as DEST")
	}
	if _, _, isInMount := fusefs.Locate(dest); isInMount && !backends.IsURL(dest) {
		return fmt.Errorf("%s is in the mount of a lake; export to a folder outside it", dest)
	}
	lake, path, err := openPath(from)
	if err != nil {
		return err
	}
	bar := newProgress("export " + from)
	done, err := lake.ExportDelta(ctx, path, dest, versions.ExportOptions{Progress: bar.update, Notice: bar.warn})
	if bar.clear(); err != nil {
		return err
	}
	what := "nothing has changed"
	if done.Committed {
		what = fmt.Sprintf("%s added, %d removed, %d kept", english.Plural(done.Added, "file", ""), done.Removed, done.Kept)
	}
	return printResult(false, nil, fmt.Sprintf("%s: Delta version %d has %s; %s", dest, done.Version, english.Plural(int(done.Rows), "row", ""), what))
}

// warnOfTextOptions warns if the table's text options make the export unusual, or if a standard
// export would be misread when loaded back into the table.
func warnOfTextOptions(ctx context.Context, lake *versions.Lake, path, format string, options versions.ExportOptions) {
	name, _, _ := strings.Cut(path, "/")
	table, err := lake.Table(ctx, name)
	if err != nil {
		return // the export itself reports this error
	}
	info, _ := table.Info(ctx)
	var set []string
	usual := map[string]string{
		"delimiter": map[string]string{"csv": ",", "tsv": "tab"}[format], "quote": "double", "header": "1", "encoding": "utf-8",
		"decimal": ".", "formulas": "escaped", "date-format": "ymd", "null": "", "skip-lines": "",
	}
	for _, option := range slices.Sorted(maps.Keys(usual)) {
		value, isOverridden := info.Options[option], options.Standard || option == "formulas" && options.EscapeFormulas
		switch {
		case value == "" || strings.EqualFold(value, usual[option]):
		case isOverridden:
			warn("the export is standard, but %s reads text with %s=%s; to load it back there, override that with --%[2]s", name, option, value)
		case option != "date-format" && option != "null": // these two only respell a few values
			set = append(set, option+"="+value)
		}
	}
	if len(set) > 0 {
		warn("the export is written as %s reads text, with %s; --standard writes the usual form", name, strings.Join(set, " and "))
	}
}

func exportToStdout(ctx context.Context, lake *versions.Lake, path string, options versions.TextExportOptions) error {
	rows, err := lake.Rows(ctx, path)
	switch {
	case options.Format != versions.FormatParquet && err == nil:
		return rows.WriteText(ctx, textOutput(), options)
	case err == nil:
		return rows.WriteParquet(ctx, os.Stdout)
	case options.Format != versions.FormatParquet || !errors.Is(err, versions.ErrNotRows):
		return err
	}
	text, err := fs.ReadFile(lake.FS(ctx), path)
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}

// textOutput returns standard output, for rows as text.
func textOutput() io.Writer {
	if isTerminal(os.Stdout) {
		return inertWriter{os.Stdout}
	}
	return os.Stdout
}

// inertWriter escapes control characters. It is given whole rows, so none is cut in two.
type inertWriter struct{ io.Writer }

func (w inertWriter) Write(text []byte) (int, error) {
	_, err := io.WriteString(w.Writer, base.EscapeControls(string(text), "\n\t"))
	return len(text), err
}
