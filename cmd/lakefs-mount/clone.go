package main

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func cloneCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "clone LAKE/TABLE LAKE/NEW [VERSION]", Args: cobra.RangeArgs(2, 3)}
	flags := addWriteFlags(cmd)
	var source *versions.Table
	open := func(arg string) (_ *versions.Lake, name string, err error) {
		if source, err = openTable(cmd.Context(), arg); err != nil {
			return nil, "", err
		} else if name = flags.args[1]; !strings.Contains(name, "/") {
			return nil, "", usagef("give the new table with its lake, as in %s", filepath.Join(filepath.Dir(filepath.Clean(arg)), name))
		}
		return openForCreate(name)
	}
	cmd.RunE = flags.onLake(open, func(ctx context.Context, lake *versions.Lake, name string) (versions.Result, error) {
		return lake.Clone(ctx, name, source, append(flags.args, "latest")[2], flags.options)
	})
	return cmd
}
