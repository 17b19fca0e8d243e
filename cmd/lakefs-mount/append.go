package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func appendCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "append LAKE/TABLE FILE...", Args: cobra.MinimumNArgs(2)}
	flags := addInputFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.writeTable(cmd, args, func(table *versions.Table, inputs []versions.Input, options versions.WriteOptions) (versions.Result, error) {
			return table.Append(cmd.Context(), inputs, options)
		})
	}
	return cmd
}
