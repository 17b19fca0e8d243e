package main

import (
	"slices"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete LAKE/TABLE --keys FILE",
		Short: "Delete rows by key, as one new version",
		Long: `Delete rows by key, as one new version.

FILE has the key columns. If it has precombine values too, a row with a greater
one stays. An older row that arrives later does not bring a deleted key back.`,
		Example: "  lakefs-mount delete lake/people --keys gone.csv",
		Args:    cobra.MinimumNArgs(1),
	}
	flags := addInputFlags(cmd)
	var options versions.DeleteOptions
	keys := cmd.Flags().StringArray("keys", nil, "delete the keys in `FILE`, and in any files that follow it")
	cmd.Flags().BoolVar(&options.Soft, "soft", false, "keep each row's key, precombine and partition columns, and set the rest to null")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(*keys) == 0 {
			return usagef("say which rows to delete with --keys FILE")
		}
		args = slices.Concat(args[:1], *keys, args[1:]) // a shell expands --keys *.csv so
		return flags.writeTable(cmd, args, func(table *versions.Table, inputs []versions.Input, common versions.WriteOptions) (versions.Result, error) {
			options.WriteOptions = common
			return table.DeleteKeys(cmd.Context(), inputs, options)
		})
	}
	return cmd
}
