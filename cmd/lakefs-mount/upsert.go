package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func upsertCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "upsert LAKE/TABLE FILE...", Args: cobra.MinimumNArgs(2)}
	flags := addInputFlags(cmd)
	var options versions.UpsertOptions
	cmd.Flags().StringVar(&options.OpColumn, "op-column", "", "the `COLUMN` or nested field that tells deletes from upserts, in words like D and U")
	cmd.Flags().StringSliceVar(&options.OpValues, "op-values", nil, "the meanings of a feed's own words, as a `LIST` like X=delete,N=upsert,PING=skip")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("op-column") && options.OpColumn == "" {
			return usagef("--op-column is empty; name a column, or leave it out")
		}
		return flags.writeTable(cmd, args, func(table *versions.Table, inputs []versions.Input, common versions.WriteOptions) (versions.Result, error) {
			options.WriteOptions = common
			return table.Upsert(cmd.Context(), inputs, options)
		})
	}
	return cmd
}
