package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func alterCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "alter LAKE/TABLE (--add 'c type' | --rename a=b | --drop c | --type c=type | --set option=value)...", Args: cobra.ExactArgs(1)}
	flags := addWriteFlags(cmd)
	var alterations []versions.Alteration
	var firstErr error // kept for later, as cobra would reword an error from a flag
	for kind, usage := range map[versions.AlterKind]string{
		versions.AlterAdd:    "add a `COLUMN`, as in 'email string'; stored rows are null in it",
		versions.AlterRename: "rename a column, given as `OLD=NEW`",
		versions.AlterDrop:   "drop a `COLUMN`",
		versions.AlterType:   "change a type, given as `COLUMN=TYPE`; add \"not null\" or \"null\" to change that too",
		versions.AlterSet:    setUsage + "; no value means the default",
	} {
		cmd.Flags().Func(string(kind), usage, func(text string) error {
			alteration, err := versions.ParseAlteration(kind, text)
			alterations, firstErr = append(alterations, alteration), cmp.Or(firstErr, err)
			return nil
		})
	}
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if len(alterations) == 0 {
			return usagef("say what to change with --add, --rename, --drop, --type or --set")
		}
		return firstErr
	}
	cmd.RunE = flags.onTable(func(ctx context.Context, table *versions.Table) (versions.Result, error) {
		return table.Alter(ctx, alterations, flags.options)
	})
	return cmd
}

var setUsage = "set an `OPTION=VALUE`: " + strings.Join(versions.OptionNames(), ", ")
