package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func vacuumCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "vacuum LAKE[/TABLE]", Args: cobra.ExactArgs(1), ValidArgsFunction: completeTable}
	options := versions.VacuumOptions{Notice: notice}
	cmd.Flags().Func("retain", "keep this `TIME` of history, like 7d, 36h or 0, in place of each table's option retain (default 7d)", func(text string) error {
		retain, err := versions.ParseRetention(text)
		options.Retain = &retain
		return err
	})
	cmd.Flags().Func("grace", "keep files that no version has had for this `TIME` (default the time to retain; with servers or engines, at least 1d)", func(text string) error {
		grace, err := versions.ParseRetention(text)
		options.Grace = &grace
		return err
	})
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "show the result, but change nothing")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON array")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		results, err := vacuum(cmd.Context(), args[0], options)
		if err != nil && len(results) == 0 {
			return explainInterruption(err)
		}
		printErr := printList(*asJSON, nil, results, func(r versions.VacuumResult) []string { return []string{describeVacuum(r)} })
		return explainInterruption(cmp.Or(printErr, err))
	}
	return cmd
}

func vacuum(ctx context.Context, arg string, options versions.VacuumOptions) ([]versions.VacuumResult, error) {
	lake, name, err := openLakeOrTable(arg)
	if err != nil {
		return nil, err
	} else if name == "" {
		return lake.Vacuum(ctx, options)
	}
	table, err := lake.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	result, err := table.Vacuum(ctx, options)
	if err != nil {
		return nil, err
	}
	return []versions.VacuumResult{result}, nil
}

func describeVacuum(r versions.VacuumResult) string {
	line := r.Table
	if r.Branch != "" {
		line += " on " + r.Branch
	}
	if r.Dropped {
		line += " (dropped)"
	}
	if line += fmt.Sprintf(": %s removed, %d kept", english.Plural(int(r.Removed), "version", ""), r.Kept); r.InUse > 0 {
		line += fmt.Sprintf(" (%d being read)", r.InUse)
	}
	if line += ", "; r.Table == "" {
		line = "writes that never committed: "
		if r.Dropped {
			line = "tables that an earlier vacuum freed: "
		}
	}
	if line += fmt.Sprintf("%s deleted (%s)", english.Plural(r.Files, "file", ""), humanize.IBytes(uint64(r.Bytes))); r.Spared > 0 {
		line += fmt.Sprintf(", %d unreferenced within --grace", r.Spared)
	}
	if r.DryRun {
		line += " (dry run)"
	}
	return line
}
