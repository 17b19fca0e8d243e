package main

import (
	"context"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "restore LAKE[/TABLE] VERSION", Args: cobra.ExactArgs(2)}
	flags := addWriteFlags(cmd)
	restoreTable := flags.onTable(func(ctx context.Context, table *versions.Table) (versions.Result, error) {
		return table.Restore(ctx, flags.args[1], flags.options)
	})
	cmd.RunE = flags.orWholeLake(restoreTable, func(ctx context.Context, lake *versions.Lake) (versions.LakeResult, string, error) {
		result, err := lake.Restore(ctx, flags.args[1], flags.options)
		if result.Unchanged {
			return result, "no table differs from " + flags.args[1], err
		}
		return result, "the lake is restored to " + flags.args[1], err
	})
	return cmd
}
