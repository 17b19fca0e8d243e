package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/versions"
)

func purgeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "purge LAKE/TABLE (--keys FILE | --where P) --yes", Args: cobra.MinimumNArgs(1)}
	flags := addInputFlags(cmd)
	cmd.Flags().StringArrayVar(&flags.keyFiles, "keys", nil, "erase the keys in `FILE`, and in any files that follow it")
	flags.addWhereFlag(cmd, "erase")
	yes := cmd.Flags().Bool("yes", false, "confirm that this cannot be undone")
	cmd.Flags().StringSliceVar(&flags.options.Searched, "searched", nil, "on a shared lake, the `IDS` of the folders in which this same purge has been run")
	cmd.Flags().StringSliceVar(&flags.options.Forget, "forget", nil, "on a shared lake, the `IDS` of folders that are gone for good")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if err := flags.checkWhereOrKeys(cmd, args); err != nil || *yes || flags.options.DryRun {
			return err
		}
		return usagef("a purge cannot be undone; add --yes, or count the rows first with --dry-run")
	}
	var notAllPurged error // the purge has committed, so its result is printed before this error
	cmd.RunE = flags.onLake(openName, func(ctx context.Context, lake *versions.Lake, name string) (result versions.Result, err error) {
		table, err := lake.TableToPurge(ctx, name)
		if err == nil && flags.wheres != nil {
			result, err = flags.change.Purge(ctx, read.TableOf(table), write.Options(flags.options))
		} else if err == nil {
			result, err = table.PurgeKeys(ctx, flags.inputs, flags.options)
		}
		if errors.Is(err, versions.ErrNotAllPurged) {
			notAllPurged, err = err, nil
		}
		return result, err
	})
	cmd.PostRunE = func(*cobra.Command, []string) error { return notAllPurged }
	return cmd
}
