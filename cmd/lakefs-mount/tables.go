package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

// unknown stands for a number that an attached table's source cannot give.
const unknown = "?"

func tablesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "tables LAKE", Args: cobra.ExactArgs(1), ValidArgsFunction: completeFolders}
	asJSON := cmd.Flags().Bool("json", false, "print a JSON array")
	dropped := cmd.Flags().Bool("dropped", false, "list the dropped tables that undrop can bring back")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		lake, err := openLake(args[0])
		if err != nil {
			return err
		}
		if *dropped {
			return listDropped(cmd.Context(), lake, *asJSON)
		}
		tables, err := lake.Tables(cmd.Context())
		if err != nil {
			return err
		}
		list := newListing(*asJSON, "TABLE", "VERSION", "ROWS", "UPDATED", "PARTITIONED BY")
		for _, t := range tables {
			version, rows := fmt.Sprint("v", t.Version), fmt.Sprint(t.Rows)
			if t.Source != nil && t.Source.Problem != "" {
				warn("%s: %s", t.Name, t.Source.Problem)
				version, rows = unknown, unknown
			}
			if err := list.add(t, t.Name, version, rows, t.Updated.String(), strings.Join(t.PartitionBy, ", ")); err != nil {
				return err
			}
		}
		return list.end()
	}
	return cmd
}

func listDropped(ctx context.Context, lake *versions.Lake, asJSON bool) error {
	tables, err := lake.DroppedTables(ctx)
	if err != nil {
		return err
	}
	list := newListing(asJSON, "TABLE", "VERSION", "ROWS", "DROPPED")
	for _, t := range tables {
		if err := list.add(t, t.Name, fmt.Sprint("v", t.Version), fmt.Sprint(t.Rows), t.Dropped.String()); err != nil {
			return err
		}
	}
	return list.end()
}
