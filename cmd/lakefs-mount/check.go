package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "check LAKE[/TABLE]", Args: cobra.ExactArgs(1), ValidArgsFunction: completeTable}
	var options versions.CheckOptions
	cmd.Flags().BoolVar(&options.Repair, "repair", false, "rebuild what can be derived, such as an index")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON object")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		lake, name, err := openLakeOrTable(args[0])
		if err != nil {
			return err
		}
		bar := newProgress("check " + args[0])
		options.Table, options.Progress, options.Notice = name, bar.update, bar.warn
		result, err := lake.Check(cmd.Context(), options)
		if bar.clear(); err != nil {
			return err
		}
		return cmp.Or(printResult(*asJSON, result, describeCheck(result)...), errorForFaults(result.Faults, options.Repair))
	}
	return cmd
}

func describeCheck(result versions.CheckResult) (lines []string) {
	for _, fault := range result.Faults {
		line := fault.String()
		if fault.Repaired {
			line += " (repaired)"
		}
		lines = append(lines, line)
	}
	tables := english.Plural(result.Tables, "table", "")
	if result.Branches > 1 {
		tables += fmt.Sprintf(" on %d branches", result.Branches)
	}
	return append(lines, fmt.Sprintf("%s, %s and %s checked: %s",
		tables, english.Plural(int(result.Versions), "version", ""),
		english.Plural(result.Files, "file", ""), english.Plural(len(result.Faults), "fault", "")))
}

func errorForFaults(faults []versions.Fault, hasRepaired bool) error {
	var left, repairable int
	for _, fault := range faults {
		if !fault.Repaired {
			left++
		}
		if fault.Repairable && !hasRepaired {
			repairable++
		}
	}
	const damaged = "the lake is damaged; copy the files of the same names from a backup, or for the metadata, use the backup in the lake's place"
	switch {
	case left == 0:
		return nil
	case repairable == left:
		return errors.New(damaged + ", or run check again with --repair")
	case repairable > 0:
		return fmt.Errorf("%s; --repair can mend %s", damaged, english.Plural(repairable, "fault", ""))
	}
	return errors.New(damaged)
}
