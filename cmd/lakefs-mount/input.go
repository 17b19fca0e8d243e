package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"lakefs-mount/internal/source"
	"lakefs-mount/versions"
)

// addInputFlags adds the flags of a write that reads files.
func addInputFlags(cmd *cobra.Command) *writeFlags {
	w, flags := addWriteFlags(cmd), cmd.Flags()
	flags.BoolVar(&w.options.MergeSchema, "merge-schema", false, "add the input's new columns to the table, and widen types that are too narrow")
	flags.StringVar(&w.format, "format", "", "read the input as `FORMAT`: "+strings.Join(source.Formats, ", "))
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(source.Formats, cobra.ShellCompDirectiveNoFileComp))
	return w
}

func (w *writeFlags) inputs(files []string) ([]versions.Input, error) {
	if err := source.CheckFormat(w.format); err != nil {
		return nil, usageError{err}
	}
	inputs, readsStdin := make([]versions.Input, len(files)), false
	for i, file := range files {
		inputs[i] = versions.Input{Path: file, Format: w.format}
		switch {
		case file != "-" && isOnlyInALake(file):
			return nil, fmt.Errorf("%s is a path in a lake, not a file; give that path in a mount, or pipe it from: lakefs-mount export %[1]s -", file)
		case file != "-":
		case w.format == "":
			return nil, usagef("standard input needs --format")
		case readsStdin:
			return nil, usagef("standard input can be read only once")
		default:
			inputs[i].Reader, readsStdin = os.Stdin, true
		}
	}
	return inputs, nil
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
