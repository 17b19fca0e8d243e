package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func compactCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "compact LAKE/TABLE", Args: cobra.ExactArgs(1)}
	flags := addWriteFlags(cmd)
	sortBy := cmd.Flags().StringSlice("sort-by", nil, "rewrite all files, with each partition's rows sorted by these `COLUMNS`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.writeTable(cmd, args, func(table *versions.Table, _ []versions.Input, options versions.WriteOptions) (versions.Result, error) {
			return table.Compact(cmd.Context(), versions.CompactOptions{WriteOptions: options, SortBy: *sortBy})
		})
	}
	return cmd
}
