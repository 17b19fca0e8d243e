package main

import (
	"context"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func dropCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "drop LAKE/TABLE", Args: cobra.ExactArgs(1)}
	flags := addWriteFlags(cmd)
	ifExists := cmd.Flags().Bool("if-exists", false, "succeed if there is no such table")
	cmd.RunE = flags.onLake(openName, func(ctx context.Context, lake *versions.Lake, name string) (versions.Result, error) {
		return lake.Drop(ctx, name, versions.DropOptions{WriteOptions: flags.options, IfExists: *ifExists})
	})
	return cmd
}
