package main

import (
	"context"

	"github.com/spf13/cobra"

	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/versions"
)

func deleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete LAKE/TABLE (--keys FILE | --where P)", Args: cobra.MinimumNArgs(1)}
	flags := addInputFlags(cmd)
	cmd.Flags().StringArrayVar(&flags.keyFiles, "keys", nil, "delete the keys in `FILE`, and in any files that follow it")
	soft := cmd.Flags().Bool("soft", false, "keep each row's key, precombine and partition columns, and set the rest to null")
	flags.addWhereFlag(cmd, "delete")
	cmd.PreRunE = flags.checkWhereOrKeys
	cmd.RunE = flags.onTable(func(ctx context.Context, table *versions.Table) (versions.Result, error) {
		if flags.wheres != nil {
			return flags.change.Delete(ctx, read.TableOf(table), *soft, write.Options(flags.options))
		}
		return table.DeleteKeys(ctx, flags.inputs, versions.DeleteOptions{WriteOptions: flags.options, Soft: *soft})
	})
	return cmd
}
