package main

import (
	"context"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func appendCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "append LAKE/TABLE FILE...", Args: cobra.MinimumNArgs(2)}
	flags := addInputFlags(cmd)
	cmd.RunE = flags.onTable(func(ctx context.Context, table *versions.Table) (versions.Result, error) {
		return table.Append(ctx, flags.inputs, flags.options)
	})
	return cmd
}
