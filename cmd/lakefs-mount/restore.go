package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "restore LAKE/TABLE VERSION", Args: cobra.ExactArgs(2)}
	flags := addWriteFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.writeTable(cmd, args[:1], func(table *versions.Table, _ []versions.Input, options versions.WriteOptions) (versions.Result, error) {
			return table.Restore(cmd.Context(), args[1], options)
		})
	}
	return cmd
}
