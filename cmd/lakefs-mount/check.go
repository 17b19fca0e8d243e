package main

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"lakefs-mount/internal/base"
	"lakefs-mount/versions"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "check LAKE[/TABLE]",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeTables(false, cobra.ShellCompDirectiveNoFileComp),
	}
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
		if *asJSON {
			err = printJSON(result)
		} else {
			err = printCheck(result)
		}
		if err != nil {
			return err
		}
		return errorForFaults(result.Faults, options.Repair)
	}
	return cmd
}

func printCheck(result versions.CheckResult) error {
	for _, fault := range result.Faults {
		line := base.EscapeControls(fault.String(), "")
		if fault.Repaired {
			line += " (repaired)"
		}
		if _, err := fmt.Println(line); err != nil {
			return err
		}
	}
	_, err := fmt.Printf("%s, %s and %s checked: %s\n",
		english.Plural(result.Tables, "table", ""), english.Plural(int(result.Versions), "version", ""), english.Plural(result.Files, "file", ""), english.Plural(len(result.Faults), "fault", ""))
	return err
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
	const fromBackup = "copy the files of the same names from a backup, or for the metadata, use the backup in the lake's place"
	switch {
	case left == 0:
		return nil
	case repairable == left:
		return fmt.Errorf("the lake is damaged; %s, or run check again with --repair", fromBackup)
	case repairable > 0:
		return fmt.Errorf("the lake is damaged; %s; --repair can mend %s", fromBackup, english.Plural(repairable, "fault", ""))
	}
	return fmt.Errorf("the lake is damaged; %s", fromBackup)
}
