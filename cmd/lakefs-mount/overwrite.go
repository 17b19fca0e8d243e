package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func overwriteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "overwrite LAKE/TABLE FILE...",
		Short:   "Replace all rows, or some partitions, as one new version",
		Example: "  lakefs-mount overwrite lake/rides monday.parquet --partitions",
		Args:    cobra.MinimumNArgs(2),
	}
	flags := addInputFlags(cmd)
	var options versions.OverwriteOptions
	cmd.Flags().BoolVar(&options.Partitions, "partitions", false, "replace only the partitions that the input has rows for")
	cmd.Flags().BoolVar(&options.AllowEmpty, "allow-empty", false, "accept an input with no rows")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.writeTable(cmd, args, func(table *versions.Table, inputs []versions.Input, common versions.WriteOptions) (versions.Result, error) {
			options.WriteOptions = common
			return table.Overwrite(cmd.Context(), inputs, options)
		})
	}
	return cmd
}
