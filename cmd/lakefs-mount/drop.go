package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func dropCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "drop LAKE/TABLE", Args: cobra.ExactArgs(1)}
	flags := addWriteFlags(cmd)
	ifExists := cmd.Flags().Bool("if-exists", false, "succeed if there is no such table")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.writeName(cmd, args, func(lake *versions.Lake, name string, options versions.WriteOptions) (versions.Result, error) {
			return lake.Drop(cmd.Context(), name, versions.DropOptions{WriteOptions: options, IfExists: *ifExists})
		})
	}
	return cmd
}
