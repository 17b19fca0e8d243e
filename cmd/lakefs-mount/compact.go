package main

import (
	"context"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func compactCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "compact LAKE/TABLE", Args: cobra.ExactArgs(1)}
	flags := addWriteFlags(cmd)
	sortBy := cmd.Flags().StringSlice("sort-by", nil, "rewrite all files, with each partition's rows sorted by these `COLUMNS`")
	cmd.RunE = flags.onTable(func(ctx context.Context, table *versions.Table) (versions.Result, error) {
		return table.Compact(ctx, versions.CompactOptions{WriteOptions: flags.options, SortBy: *sortBy})
	})
	return cmd
}
