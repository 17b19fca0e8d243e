package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func appendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "append LAKE/TABLE FILE...",
		Short: "Add the files' rows as one new version",
		Example: `  lakefs-mount append lake/rides monday.parquet tuesday.csv -m 'two days'
  produce | lakefs-mount append lake/rides - --format jsonl --txn-id batch-17`,
		Args: cobra.MinimumNArgs(2),
	}
	flags := addInputFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.writeTable(cmd, args, func(table *versions.Table, inputs []versions.Input, options versions.WriteOptions) (versions.Result, error) {
			return table.Append(cmd.Context(), inputs, options)
		})
	}
	return cmd
}
