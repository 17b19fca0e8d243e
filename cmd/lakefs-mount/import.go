package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "import LAKE/TABLE SOURCE"}
	var options versions.ImportOptions
	flags := cmd.Flags()
	flags.BoolVar(&options.History, "history", false, "copy the old versions too, with their numbers and times")
	flags.StringSliceVar(&options.Key, "key", nil, "tell rows apart by these `columns`; '' for none")
	flags.StringSliceVar(&options.Precombine, "precombine", nil, "among rows with one key, let the greatest value of these `columns` win; '' for none")
	flags.StringSliceVar(&options.PartitionBy, "partition-by", nil, "keep each value of these `columns` in files of its own; '' for none")
	addSourceFlags(cmd, &options.AttachOptions, func(lake *versions.Lake, name, source string) (versions.Result, error) {
		trimSpaces(options.Key, options.Precombine, options.PartitionBy)
		return lake.Import(cmd.Context(), name, source, options)
	})
	return cmd
}
