package main

import (
	"context"

	"github.com/spf13/cobra"

	"lakefs-mount/internal/input"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/versions"
)

func overwriteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "overwrite LAKE/TABLE FILE... [--partitions | --where P]", Args: cobra.MinimumNArgs(2)}
	flags := addInputFlags(cmd)
	var options versions.OverwriteOptions
	cmd.Flags().BoolVar(&options.Partitions, "partitions", false, "replace only the partitions that the input has rows for")
	cmd.Flags().BoolVar(&options.AllowEmpty, "allow-empty", false, "accept an input with no rows")
	cmd.Flags().BoolVar(&options.AllowMissing, "allow-missing", false, "accept an input that lacks columns, and set those to null")
	flags.addWhereFlag(cmd, "replace only")
	cmd.MarkFlagsMutuallyExclusive("partitions", "where")
	cmd.RunE = flags.onTable(func(ctx context.Context, table *versions.Table) (versions.Result, error) {
		if flags.wheres == nil {
			options.WriteOptions = flags.options
			return table.Overwrite(ctx, flags.inputs, options)
		}
		op := write.Overwrite{AllowEmpty: options.AllowEmpty, AllowMissing: options.AllowMissing}
		for _, in := range flags.inputs {
			op.Inputs = append(op.Inputs, input.Input{Path: in.Path, Reader: in.Reader, Format: in.Format})
		}
		return flags.change.Overwrite(ctx, read.TableOf(table), op, write.Options(flags.options))
	})
	return cmd
}
