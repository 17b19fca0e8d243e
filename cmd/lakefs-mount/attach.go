package main

import (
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
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.write(cmd, args[:1], func(_ []versions.Input, common versions.WriteOptions) (string, versions.Result, error) {
			lake, name, err := openForCreate(args[0])
			if err != nil {
				return "", versions.Result{}, err
			}
			options.WriteOptions, flags.subject = common, args[1]
			result, err := do(lake, name, args[1])
			return name, result, err
		})
	}
}
