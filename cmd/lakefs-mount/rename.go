package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func renameCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rename LAKE/TABLE NEW", Args: cobra.ExactArgs(2)}
	flags := addWriteFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.writeName(cmd, args[:1], func(lake *versions.Lake, name string, options versions.WriteOptions) (versions.Result, error) {
			return lake.Rename(cmd.Context(), name, nameIn(lake, args[1]), options)
		})
	}
	return cmd
}

// nameIn returns NEW, given NEW or LAKE/NEW. It returns any other path unchanged, and the lake refuses it.
func nameIn(lake *versions.Lake, arg string) string {
	if dir, name := filepath.Split(arg); dir != "" {
		if lakeDir, rest, found := locate(dir + "."); found && rest == "." && lakeDir == lake.Dir() {
			return name
		}
	}
	return arg
}
