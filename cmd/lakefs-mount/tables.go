package main

import (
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
			tables, err := lake.DroppedTables(cmd.Context())
			if err != nil {
				return err
			}
			return printList(*asJSON, []string{"TABLE", "VERSION", "ROWS", "DROPPED"}, tables, func(t versions.DroppedInfo) []string {
				return []string{t.Name, fmt.Sprint("v", t.Version), fmt.Sprint(t.Rows), t.Dropped.String()}
			})
		}
		tables, err := lake.Tables(cmd.Context())
		if err != nil {
			return err
		}
		return printList(*asJSON, []string{"TABLE", "VERSION", "ROWS", "UPDATED", "PARTITIONED BY"}, tables, func(t versions.Info) []string {
			version, rows := fmt.Sprint("v", t.Version), fmt.Sprint(t.Rows)
			if t.Source != nil && t.Source.Problem != "" {
				warn("%s: %s", t.Name, t.Source.Problem)
				version, rows = unknown, unknown
			}
			return []string{t.Name, version, rows, t.Updated.String(), strings.Join(t.PartitionBy, ", ")}
		})
	}
	return cmd
}
