package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func undropCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "undrop LAKE/TABLE", Args: cobra.ExactArgs(1)}
	flags := addWriteFlags(cmd)
	as := cmd.Flags().String("as", "", "give it this `NAME`, as when its own is taken")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *as != "" {
			flags.subject = " as " + *as
		}
		return flags.writeName(cmd, args, func(lake *versions.Lake, name string, options versions.WriteOptions) (versions.Result, error) {
			return lake.Undrop(cmd.Context(), name, versions.UndropOptions{WriteOptions: options, As: *as})
		})
	}
	return cmd
}
