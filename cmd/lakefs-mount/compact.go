package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func compactCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compact LAKE/TABLE",
		Short: "Merge small files and leave deleted rows out, while writers go on",
		Long: `Merge small files, and write again those that have deleted rows or an older schema.

It makes one version, in which no row changes. Writers go on meanwhile.
The old files stay for the older versions, until vacuum frees them.`,
		Example: "  lakefs-mount compact lake/rides --sort-by city,started",
		Args:    cobra.ExactArgs(1),
	}
	flags := addWriteFlags(cmd)
	sortBy := cmd.Flags().StringSlice("sort-by", nil, "write all files again, with each partition's rows sorted by these `COLUMNS`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.writeTable(cmd, args, func(table *versions.Table, _ []versions.Input, options versions.WriteOptions) (versions.Result, error) {
			return table.Compact(cmd.Context(), versions.CompactOptions{WriteOptions: options, SortBy: *sortBy})
		})
	}
	return cmd
}
