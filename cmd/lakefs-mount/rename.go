package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func renameCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rename LAKE/TABLE NEW", Args: cobra.ExactArgs(2)}
	flags := addWriteFlags(cmd)
	cmd.RunE = flags.onLake(openName, func(ctx context.Context, lake *versions.Lake, name string) (versions.Result, error) {
		newName, err := nameIn(lake, flags.args[1])
		if err != nil {
			return versions.Result{}, err
		}
		return lake.Rename(ctx, name, newName, flags.options)
	})
	return cmd
}

// nameIn returns NEW, given NEW or LAKE/NEW. It returns any other path unchanged, and the lake refuses it.
func nameIn(lake *versions.Lake, arg string) (string, error) {
	dir, name := filepath.Split(arg)
	at, found := locate(dir + ".")
	switch {
	case dir == "" || !found || at.rest != "." || at.dir != lake.Dir():
		return arg, nil
	case !strings.EqualFold(at.branch, lake.BranchName()):
		return "", fmt.Errorf("the table is on %s, and %s is on another branch; give the new name alone, or use clone or merge", lake.BranchName(), arg)
	}
	return name, nil
}
