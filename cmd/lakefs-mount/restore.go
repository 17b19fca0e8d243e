package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore LAKE/TABLE VERSION",
		Short: "Make an old version the newest, as one new version",
		Long: `Make an old version the newest, as one new version, with its rows, columns and delete markers.

VERSION is 3, v3, a tag or a time. The versions since then stay, so a restore can be undone by another.`,
		Example: "  lakefs-mount restore lake/people v3\n  lakefs-mount restore lake/people 2026-03-01T12:00:00Z",
		Args:    cobra.ExactArgs(2),
	}
	flags := addWriteFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.writeTable(cmd, args[:1], func(table *versions.Table, _ []versions.Input, options versions.WriteOptions) (versions.Result, error) {
			return table.Restore(cmd.Context(), args[1], options)
		})
	}
	return cmd
}
