package main

import (
	"context"

	"github.com/spf13/cobra"

	"lakefs-mount/internal/read"
	"lakefs-mount/internal/write"
	"lakefs-mount/versions"
)

func updateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "update LAKE/TABLE --set 'col = EXPR'... [--where P]", Args: cobra.ExactArgs(1)}
	flags := addWriteFlags(cmd)
	flags.addWhereFlag(cmd, "change only")
	cmd.Flags().StringArrayVar(&flags.sets, "set", nil, "give a column a value, as `'col = EXPR'`")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if len(flags.sets) == 0 {
			return usagef("say what to change with --set 'col = EXPR'")
		}
		return nil
	}
	cmd.RunE = flags.onTable(func(ctx context.Context, table *versions.Table) (versions.Result, error) {
		return flags.change.Update(ctx, read.TableOf(table), write.Options(flags.options))
	})
	return cmd
}
