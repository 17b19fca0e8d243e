package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func deleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete LAKE/TABLE (--keys FILE | --where P)", Args: cobra.MinimumNArgs(1)}
	flags := addInputFlags(cmd)
	var options versions.DeleteOptions
	keys := cmd.Flags().StringArray("keys", nil, "delete the keys in `FILE`, and in any files that follow it")
	cmd.Flags().BoolVar(&options.Soft, "soft", false, "keep each row's key, precombine and partition columns, and set the rest to null")
	where := addWhereFlag(cmd, "delete")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args, err := where.orKeys(args, *keys, "delete")
		switch {
		case err != nil:
			return err
		case where.isGiven():
			return flags.writeByPredicate(cmd, args, where, func(w sqlWrite) (versions.Result, error) {
				return w.session.Delete(cmd.Context(), w.table, w.change, options.Soft, w.options)
			})
		}
		return flags.writeTable(cmd, args, func(table *versions.Table, inputs []versions.Input, common versions.WriteOptions) (versions.Result, error) {
			options.WriteOptions = common
			return table.DeleteKeys(cmd.Context(), inputs, options)
		})
	}
	return cmd
}
