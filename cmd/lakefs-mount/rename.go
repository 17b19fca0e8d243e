package main

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func renameCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rename LAKE/TABLE NEW", Args: cobra.ExactArgs(2)}
	flags := addWriteFlags(cmd)
	cmd.RunE = flags.onLake(openName, func(ctx context.Context, lake *versions.Lake, name string) (versions.Result, error) {
		return lake.Rename(ctx, name, nameIn(lake, flags.args[1]), flags.options)
	})
	return cmd
}

// nameIn returns NEW, given NEW or LAKE/NEW. It returns any other path unchanged, and the lake refuses it.
func nameIn(lake *versions.Lake, arg string) string {
	if dir, name := filepath.Split(arg); dir != "" {
		at, found := locate(dir + ".")
		if found && at.rest == "." && at.dir == lake.Dir() && strings.EqualFold(at.branch, lake.BranchName()) {
			return name
		}
	}
	return arg
}
