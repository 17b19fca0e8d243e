package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"lakefs-mount/internal/input"
	"lakefs-mount/versions"
)

// addInputFlags adds the flags of a write that reads files.
func addInputFlags(cmd *cobra.Command) *writeFlags {
	w, flags := addWriteFlags(cmd), cmd.Flags()
	w.takesFiles = true
	flags.BoolVar(&w.options.MergeSchema, "merge-schema", false, "add the input's new columns to the table, and widen types that are too narrow")
	flags.StringVar(&w.format, "format", "", "read the input as `FORMAT`: "+strings.Join(input.Formats, ", "))
	completeFlag(cmd, "format", input.Formats)
	text := &w.options.Text
	flags.StringVar(&text.Delimiter, "delimiter", "", "the `character` between values, or the word tab")
	flags.StringVar(&text.Quote, "quote", "", "`how` values are quoted: double, single, backslash, escaped or none")
	flags.StringVar(&text.Header, "header", "", "the `line` of the header, or none")
	flags.StringVar(&text.SkipLines, "skip-lines", "", "the `lines` to leave out, as in 2,7-9,last, or none to load even totals and units")
	flags.StringVar(&text.Sheet, "sheet", "", "the `name` of the sheet to read from a workbook")
	flags.StringVar(&text.Encoding, "encoding", "", "the `name` of the text's encoding, such as windows-1250")
	flags.StringVar(&text.Decimal, "decimal", "", "the decimal `mark`: . or ,")
	flags.StringVar(&text.DateFormat, "date-format", "", "the `format` of dates: dmy, mdy, ymd, or a pattern like %d/%m/%Y")
	flags.StringVar(&text.Century, "century", "", "the earliest `year` that two digits can mean (default 1969)")
	flags.StringVar(&text.Numbers, "numbers", "", "`how` a numeric column takes 007 and +5: strict refuses them, loose reads them")
	flags.StringVar(&text.Timezone, "timezone", "", "the `zone` of timestamps that have none, such as Europe/Berlin")
	flags.StringVar(&text.Formulas, "formulas", "", "the `form` of formulas in CSV: escaped, or raw to keep the apostrophe of '=A1")
	flags.StringArrayVar(&text.Null, "null", nil, "the `texts` that mean null, in place of the usual ones, as in NA,-")
	return w
}

func (w *writeFlags) parseInputs(files []string) error {
	if err := cmp.Or(input.CheckFormat(w.format), w.options.Text.Check()); err != nil {
		return usageError{err}
	}
	w.inputs = make([]versions.Input, len(files))
	for i, file := range files {
		w.inputs[i] = versions.Input{Path: file, Format: w.format}
		switch {
		case file != "-" && isOnlyInALake(file):
			return fmt.Errorf("%s is a path in a lake, not a file; give that path in a mount, or pipe it from: lakefs-mount export %s -", file, shellescape.Quote(file))
		case file != "-":
		case w.format == "":
			return usagef("standard input needs --format")
		case slices.Contains(files[:i], "-"):
			return usagef("standard input can be read only once")
		default:
			w.inputs[i].Reader = os.Stdin
		}
	}
	return nil
}

func isOnlyInALake(path string) bool {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	lake, inLake, err := openPath(path)
	if err == nil {
		_, err = lake.Rows(context.Background(), inLake)
	}
	return err == nil
}
