package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/fusefs"
)

func unmountCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "unmount MOUNTPOINT", Aliases: []string{"umount"}, Args: cobra.ExactArgs(1), ValidArgsFunction: completeFolders,
	}
	var options fusefs.UnmountOptions
	cmd.Flags().BoolVar(&options.Lazy, "lazy", false, "remove it even if it is in use; open files keep working")
	cmd.RunE = func(_ *cobra.Command, args []string) error { return fusefs.Unmount(args[0], options) }
	return cmd
}
