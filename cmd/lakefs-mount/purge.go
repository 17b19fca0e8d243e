package main

import (
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func purgeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "purge LAKE/TABLE (--keys FILE | --where P) --yes",
		Short: "Erase rows from all of history, for good",
		Long: `Erase rows from every version, tagged or not, and from the changes, the index, the
caches and the metadata. It cannot be undone. The table's writers wait meanwhile.

--keys erases every row that has ever had one of the keys in FILE. --where erases
each row, of any version, for which P is true. --dry-run counts them.

All the table's recorded predicates are erased too, and so is LAKE/mount.log.`,
		Example: `  lakefs-mount purge lake/people --keys forget.csv --yes
  lakefs-mount purge lake/people --where "email = 'ann@example.org'" --dry-run`,
		Args: cobra.MinimumNArgs(1),
	}
	flags := addInputFlags(cmd)
	keys := cmd.Flags().StringArray("keys", nil, "erase the keys in `FILE`, and in any files that follow it")
	where := addWhereFlag(cmd, "erase")
	yes := cmd.Flags().Bool("yes", false, "confirm that this cannot be undone")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args, err := where.orKeys(args, *keys, "purge")
		switch {
		case err != nil:
			return err
		case !*yes && !flags.options.DryRun:
			return usagef("a purge cannot be undone; add --yes, or count the rows first with --dry-run")
		case where.isGiven():
			return flags.writeBy(cmd, args, where, func(w sqlWrite) (versions.Result, error) {
				return w.session.Purge(cmd.Context(), w.table, w.change, w.options)
			})
		}
		return flags.writeTable(cmd, args, func(table *versions.Table, inputs []versions.Input, options versions.WriteOptions) (versions.Result, error) {
			return table.PurgeKeys(cmd.Context(), inputs, options)
		})
	}
	return cmd
}
