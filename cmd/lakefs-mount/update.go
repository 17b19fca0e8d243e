package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func updateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "update LAKE/TABLE --set 'col = EXPR'... [--where P]", Args: cobra.ExactArgs(1)}
	flags, change := addWriteFlags(cmd), addWhereFlag(cmd, "change only")
	cmd.Flags().StringArrayVar(&change.sets, "set", nil, "give a column a value, as `'col = EXPR'`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(change.sets) == 0 {
			return usagef("say what to change with --set 'col = EXPR'")
		}
		return flags.writeByPredicate(cmd, args, change, func(w sqlWrite) (versions.Result, error) {
			return w.session.Update(cmd.Context(), w.table, w.change, w.options)
		})
	}
	return cmd
}
