package main

import (
	"context"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func upsertCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "upsert LAKE/TABLE FILE...", Args: cobra.MinimumNArgs(2)}
	flags := addInputFlags(cmd)
	var options versions.UpsertOptions
	cmd.Flags().StringVar(&options.OpColumn, "op-column", "", "the `COLUMN` or nested field that tells deletes from upserts, in words like D and U")
	cmd.Flags().StringSliceVar(&options.OpValues, "op-values", nil, "the meanings of a feed's own words, as a `LIST` like X=delete,N=upsert,PING=skip")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("op-column") && options.OpColumn == "" {
			return usagef("--op-column is empty; name a column, or leave it out")
		}
		return nil
	}
	cmd.RunE = flags.onTable(func(ctx context.Context, table *versions.Table) (versions.Result, error) {
		options.WriteOptions = flags.options
		return table.Upsert(ctx, flags.inputs, options)
	})
	return cmd
}
