package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

// tableInfo adds the totals that need every manifest entry to be read.
type tableInfo struct {
	versions.Info
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

func infoCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "info LAKE/TABLE", Args: cobra.ExactArgs(1), ValidArgsFunction: completeTable}
	asJSON := cmd.Flags().Bool("json", false, "print a JSON object")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		table, err := openTable(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		var info tableInfo
		if info.Info, err = table.Info(cmd.Context()); err != nil {
			return err
		}
		snapshot, err := table.Snapshot(cmd.Context(), fmt.Sprint(info.Version))
		if err != nil {
			return err
		}
		if info.Files, info.Bytes = snapshot.Rows.Stored(); *asJSON {
			return printResult(true, info)
		}
		return info.print(table.Lake().BranchName())
	}
	return cmd
}

func (info tableInfo) print(branch string) error {
	list := newListing(false)
	list.row("table", info.Name)
	if branch != versions.MainBranch {
		list.row("branch", branch)
	}
	list.row("id", info.ID)
	if source := info.Source; source != nil {
		list.row("attached to", fmt.Sprintf("%s (%s)", source.Path, source.Format))
	}
	list.row("version", fmt.Sprint("v", info.Version))
	list.row("rows", fmt.Sprint(info.Rows))
	list.row("files", fmt.Sprintf("%d (%d bytes)", info.Files, info.Bytes))
	list.row("created", info.Created.String())
	list.row("updated", info.Updated.String())
	columns := func(label string, names []string) {
		if len(names) > 0 {
			list.row(label, strings.Join(names, ", "))
		}
	}
	columns("key", info.Key)
	columns("precombine", info.Precombine)
	columns("partitioned by", info.PartitionBy)
	for _, option := range slices.Sorted(maps.Keys(info.Options)) {
		list.row(option, info.Options[option])
	}
	label := "columns"
	for _, f := range info.Schema.Fields {
		list.row(label, f.String())
		label = ""
	}
	return list.end()
}
