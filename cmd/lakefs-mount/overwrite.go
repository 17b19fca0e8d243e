package main

import (
	"github.com/spf13/cobra"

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
	where := addWhereFlag(cmd, "replace only")
	cmd.MarkFlagsMutuallyExclusive("partitions", "where")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if where.isGiven() {
			return flags.writeByPredicate(cmd, args, where, func(w sqlWrite) (versions.Result, error) {
				op := write.Overwrite{Inputs: w.inputs, AllowEmpty: options.AllowEmpty, AllowMissing: options.AllowMissing}
				return w.session.Overwrite(cmd.Context(), w.table, op, w.change, w.options)
			})
		}
		return flags.writeTable(cmd, args, func(table *versions.Table, inputs []versions.Input, common versions.WriteOptions) (versions.Result, error) {
			options.WriteOptions = common
			return table.Overwrite(cmd.Context(), inputs, options)
		})
	}
	return cmd
}
