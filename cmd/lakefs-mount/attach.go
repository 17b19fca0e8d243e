package main

import (
	"context"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func attachCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "attach LAKE/TABLE SOURCE"}
	var options versions.AttachOptions
	addSourceFlags(cmd, &options, func(lake *versions.Lake, name, source string) (versions.Result, error) {
		return lake.Attach(cmd.Context(), name, source, options)
	})
	return cmd
}

// addSourceFlags sets up the flags and arguments that attach and import share.
func addSourceFlags(cmd *cobra.Command, options *versions.AttachOptions, do func(lake *versions.Lake, name, source string) (versions.Result, error)) {
	flags := addWriteFlags(cmd)
	cmd.Args, cmd.ValidArgsFunction, flags.operation = cobra.ExactArgs(2), completeFolders, cmd.Name()
	cmd.Flags().BoolVar(&options.MetaColumns, "meta-columns", false, "keep the _hoodie_ columns of a Hudi table")
	cmd.RunE = flags.onLake(openForCreate, func(_ context.Context, lake *versions.Lake, name string) (versions.Result, error) {
		options.WriteOptions, flags.subject = flags.options, flags.args[1]
		return do(lake, name, flags.args[1])
	})
}
