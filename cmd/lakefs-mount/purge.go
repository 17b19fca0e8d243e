package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"lakefs-mount/internal/read"
	"lakefs-mount/internal/sql"
	"lakefs-mount/internal/write"
	"lakefs-mount/versions"
)

func purgeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "purge LAKE/TABLE (--keys FILE | --where P) --yes", Args: cobra.MinimumNArgs(1)}
	flags := addInputFlags(cmd)
	keys := cmd.Flags().StringArray("keys", nil, "erase the keys in `FILE`, and in any files that follow it")
	where := addWhereFlag(cmd, "erase")
	yes := cmd.Flags().Bool("yes", false, "confirm that this cannot be undone")
	cmd.Flags().StringSliceVar(&flags.options.Searched, "searched", nil, "on a shared lake, the `IDS` of the folders in which this same purge has been run")
	cmd.Flags().StringSliceVar(&flags.options.Forget, "forget", nil, "on a shared lake, the `IDS` of folders that are gone for good")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args, err := where.orKeys(args, *keys, "purge")
		switch {
		case err != nil:
			return err
		case !*yes && !flags.options.DryRun:
			return usagef("a purge cannot be undone; add --yes, or count the rows first with --dry-run")
		}
		change, err := where.parse()
		if err != nil {
			return err
		}
		var notAllPurged error // the purge has committed, so its result is printed before this error
		err = flags.write(cmd, args, func(inputs []versions.Input, options versions.WriteOptions) (string, versions.Result, error) {
			lake, name, err := openName(args[0])
			if err != nil {
				return "", versions.Result{}, err
			}
			var result versions.Result
			table, err := lake.TableToPurge(cmd.Context(), name)
			if err == nil && where.isGiven() {
				result, err = purgeWhere(cmd.Context(), table, change, options)
			} else if err == nil {
				result, err = table.PurgeKeys(cmd.Context(), inputs, options)
			}
			if errors.Is(err, versions.ErrNotAllPurged) {
				notAllPurged, err = err, nil
			}
			return name, result, err
		})
		return cmp.Or(err, notAllPurged)
	}
	return cmd
}

func purgeWhere(ctx context.Context, table *versions.Table, change *sql.Change, options versions.WriteOptions) (versions.Result, error) {
	session, err := sql.Open(read.TableOf(table).Tree)
	if err != nil {
		return versions.Result{}, err
	}
	defer session.Close()
	return session.Purge(ctx, read.TableOf(table), change, write.Options(options))
}
