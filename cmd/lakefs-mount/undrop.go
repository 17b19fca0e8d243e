package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func undropCommand() *cobra.Command {
	tableOnlyFlags := []string{"message", "author", "if-version", "txn-id", "dry-run"}
	cmd := &cobra.Command{Use: "undrop (LAKE/TABLE | LAKE@BRANCH)", Args: cobra.ExactArgs(1)}
	flags := addWriteFlags(cmd)
	as := cmd.Flags().String("as", "", "give it this `NAME`, as when its own is taken")
	undropTable := flags.onLake(openName, func(ctx context.Context, lake *versions.Lake, name string) (versions.Result, error) {
		if *as != "" {
			flags.subject = " as " + *as
		}
		return lake.Undrop(ctx, name, versions.UndropOptions{WriteOptions: flags.options, As: *as})
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		at, found := locate(args[0])
		if !found || at.rest != "." || at.branch == versions.MainBranch || at.branch == "" {
			return undropTable(cmd, args)
		}
		if i := slices.IndexFunc(tableOnlyFlags, cmd.Flags().Changed); i >= 0 {
			return usagef("--%s is for a table, and %s is a branch; leave it out", tableOnlyFlags[i], args[0])
		}
		lake, err := versions.Open(at.dir)
		if err != nil {
			return err
		}
		return undeleteBranch(cmd.Context(), lake, at.branch, *as, flags.asJSON)
	}
	return cmd
}
