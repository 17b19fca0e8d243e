package main

import (
	"context"
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "history LAKE[/TABLE]", Args: cobra.ExactArgs(1), ValidArgsFunction: completeTable}
	limit := cmd.Flags().Uint("limit", 0, "list at most `N` commits; 0 lists all")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON array")
	key := cmd.Flags().StringArray("key", nil, "list only what happened to the row with this `COLUMN=VALUE`; repeat it for each key column")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(*key) > 0 {
			return listRowHistory(cmd.Context(), args[0], *key, *limit, *asJSON)
		} else if isLake(args[0]) {
			return listLakeHistory(cmd.Context(), args[0], *limit, *asJSON)
		}
		table, err := openTable(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return listHistory(newListing(*asJSON, commitHeader()...), table.History(cmd.Context()), *limit, func(c versions.Commit) []string {
			return commitCells(c, table.Source() != nil)
		})
	}
	return cmd
}

func listLakeHistory(ctx context.Context, arg string, limit uint, asJSON bool) error {
	lake, err := openLake(arg)
	if err != nil {
		return err
	}
	return listHistory(newListing(asJSON, append([]string{"TABLE"}, commitHeader()...)...), lake.History(ctx), limit, func(e versions.Event) []string {
		if e.NewName != "" {
			e.Operation += " to " + e.NewName
		}
		return append([]string{e.Table}, commitCells(e.Commit, false)...)
	})
}

// listHistory prints a history as it comes, up to a limit, unless that is 0.
func listHistory[T any](list *listing, history iter.Seq2[T, error], limit uint, cells func(T) []string) error {
	for item, err := range history {
		if err == nil {
			err = list.add(item, cells(item)...)
		}
		if err != nil {
			return err
		}
		if uint(list.count) == limit {
			break
		}
	}
	return list.end()
}

func commitHeader() []string {
	return []string{"VERSION", "TIME", "OPERATION", "INSERTED", "UPDATED", "DELETED", "ROWS", "USER", "PREDICATE", "MESSAGE"}
}

func commitCells(c versions.Commit, isAttached bool) []string {
	version := fmt.Sprint("v", c.Version)
	if c.Vacuumed {
		version += " (vacuumed)"
	}
	inserted, updated, deleted, rows := fmt.Sprint(c.Inserted), fmt.Sprint(c.Updated), fmt.Sprint(c.Deleted), fmt.Sprint(c.Rows)
	if c.Uncounted {
		inserted, updated, deleted = unknown, unknown, unknown
	}
	if c.Vacuumed && isAttached {
		rows = unknown
	}
	if c.Merged != nil {
		c.Operation += " from " + c.Merged.Branch
	}
	return []string{version, c.Time.String(), c.Operation, inserted, updated, deleted, rows, c.User, c.Predicate, c.Message}
}
