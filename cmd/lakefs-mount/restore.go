package main

import (
	"context"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "restore LAKE/TABLE VERSION", Args: cobra.ExactArgs(2)}
	flags := addWriteFlags(cmd)
	cmd.RunE = flags.onTable(func(ctx context.Context, table *versions.Table) (versions.Result, error) {
		return table.Restore(ctx, flags.args[1], flags.options)
	})
	return cmd
}
