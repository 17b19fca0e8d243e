package main

import (
	"strings"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func alterCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "alter LAKE/TABLE (--add 'c type' | --rename a=b | --drop c | --type c=type | --set option=value)...", Args: cobra.ExactArgs(1)}
	flags := addWriteFlags(cmd)
	type given struct {
		kind versions.AlterKind
		text string
	}
	var inOrder []given
	for kind, usage := range map[versions.AlterKind]string{
		versions.AlterAdd:    "add a `COLUMN`, as in 'email string'; stored rows are null in it",
		versions.AlterRename: "rename a column, given as `OLD=NEW`",
		versions.AlterDrop:   "drop a `COLUMN`",
		versions.AlterType:   "change a type, given as `COLUMN=TYPE`; add \"not null\" or \"null\" to change that too",
		versions.AlterSet:    setUsage + "; no value means the default",
	} {
		cmd.Flags().Func(string(kind), usage, func(text string) error {
			inOrder = append(inOrder, given{kind, text})
			return nil
		})
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(inOrder) == 0 {
			return usagef("say what to change with --add, --rename, --drop, --type or --set")
		}
		alterations := make([]versions.Alteration, len(inOrder))
		for i, g := range inOrder {
			if alterations[i], err = versions.ParseAlteration(g.kind, g.text); err != nil {
				return usageError{err}
			}
		}
		return flags.writeTable(cmd, args, func(table *versions.Table, _ []versions.Input, options versions.WriteOptions) (versions.Result, error) {
			return table.Alter(cmd.Context(), alterations, options)
		})
	}
	return cmd
}

var setUsage = "set an `OPTION=VALUE`: " + strings.Join(versions.OptionNames(), ", ")
