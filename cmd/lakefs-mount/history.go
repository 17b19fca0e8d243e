package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "history LAKE/TABLE", Args: cobra.ExactArgs(1), ValidArgsFunction: completeTable}
	limit := cmd.Flags().Uint("limit", 0, "list at most `N` commits; 0 lists all")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON array")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		table, err := openTable(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		list := newListing(*asJSON, "VERSION", "TIME", "OPERATION", "INSERTED", "UPDATED", "DELETED", "ROWS", "USER", "PREDICATE", "MESSAGE")
		for c, err := range table.History(cmd.Context()) {
			if err == nil {
				version := fmt.Sprint("v", c.Version)
				if c.Vacuumed {
					version += " (vacuumed)"
				}
				inserted, updated, deleted, rows := fmt.Sprint(c.Inserted), fmt.Sprint(c.Updated), fmt.Sprint(c.Deleted), fmt.Sprint(c.Rows)
				if c.Uncounted {
					inserted, updated, deleted = unknown, unknown, unknown
				}
				if c.Vacuumed && table.Source() != nil {
					rows = unknown
				}
				err = list.add(c, version, c.Time.String(), c.Operation, inserted, updated, deleted, rows, c.User, c.Predicate, c.Message)
			}
			if err != nil {
				return err
			}
			if uint(list.count) == *limit {
				break
			}
		}
		return list.end()
	}
	return cmd
}
