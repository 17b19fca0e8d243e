package main

import (
	"context"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func undropCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "undrop LAKE/TABLE", Args: cobra.ExactArgs(1)}
	flags := addWriteFlags(cmd)
	as := cmd.Flags().String("as", "", "give it this `NAME`, as when its own is taken")
	cmd.RunE = flags.onLake(openName, func(ctx context.Context, lake *versions.Lake, name string) (versions.Result, error) {
		if *as != "" {
			flags.subject = " as " + *as
		}
		return lake.Undrop(ctx, name, versions.UndropOptions{WriteOptions: flags.options, As: *as})
	})
	return cmd
}
