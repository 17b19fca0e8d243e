package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"lakefs-mount/versions"
)

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export LAKE/TABLE[/PATH] DEST",
		Short: "Copy out any path of the mount, without a mount",
		Long: `Copy out any path of the mount, without a mount. A table alone means its newest version.

DEST becomes a folder with the same files as the mount shows. If it ends in
.parquet, or is - for standard output, all rows go into one Parquet file.
Nothing is overwritten.`,
		Example: `  lakefs-mount export lake/people/v3 people-v3
  lakefs-mount export lake/people/at/2026-03-01 people.parquet`,
		Args: cobra.ExactArgs(2), ValidArgsFunction: completeTables(true, cobra.ShellCompDirectiveDefault),
	}
	format := cmd.Flags().String("format", "parquet", "write rows as `FORMAT`: parquet")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if extension := strings.ToLower(filepath.Ext(args[1])); slices.Contains([]string{".csv", ".tsv", ".jsonl"}, extension) {
			*format = extension[1:]
		}
		if *format != "parquet" {
			return usagef("export writes only parquet, not %q; for JSON, use: lakefs-mount show %s --json --limit 0", *format, args[0])
		}
		if args[1] == "-" && term.IsTerminal(int(os.Stdout.Fd())) {
			return usagef("Parquet is not for a terminal; redirect the output, or give a DEST")
		}
		lake, path, err := openPath(args[0])
		if err != nil {
			return err
		}
		if args[1] == "-" {
			return exportToStdout(cmd.Context(), lake, path)
		}
		bar := newProgress("export " + args[0])
		defer bar.clear()
		return lake.Export(cmd.Context(), path, args[1], versions.ExportOptions{Progress: bar.update})
	}
	return cmd
}

func exportToStdout(ctx context.Context, lake *versions.Lake, path string) error {
	rows, err := lake.Rows(ctx, path)
	if err == nil {
		return rows.WriteParquet(ctx, os.Stdout)
	}
	if !errors.Is(err, versions.ErrNotRows) {
		return err
	}
	text, err := fs.ReadFile(lake.FS(ctx), path)
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}
