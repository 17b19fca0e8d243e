package main

import (
	"context"
	"fmt"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

// orWholeLake returns an action that calls do if the first argument is a lake, and otherwise the action for one table.
// do returns the last line of the report.
func (w *writeFlags) orWholeLake(onTable action, do func(context.Context, *versions.Lake) (versions.LakeResult, string, error)) action {
	return func(cmd *cobra.Command, args []string) error {
		if !isLake(args[0]) {
			return onTable(cmd, args)
		} else if cmd.Flags().Changed("if-version") {
			return usagef("--if-version is for one table, as each numbers its own versions; leave it out")
		} else if err := w.parse(cmd); err != nil {
			return err
		}
		lake, err := openLake(args[0])
		if w.args = args; err != nil {
			return err
		}
		bar := w.watch(cmd.Name() + " " + args[0])
		result, summary, err := do(cmd.Context(), lake)
		if bar.clear(); err != nil {
			return err
		}
		if result.Repeated {
			warn("transaction %q was done before, so nothing was changed", result.TxnID)
		}
		signal.Ignore(syscall.SIGPIPE) // as for one table
		if err := printResult(w.asJSON, result, lakeLines(result, summary)...); err != nil {
			warn("the write succeeded, but its result could not be printed: %v", err)
		}
		return nil
	}
}

// lakeLines returns a line for each table that a write to several has changed, and then a summary.
func lakeLines(result versions.LakeResult, summary string) (lines []string) {
	for _, t := range result.Tables {
		switch {
		case t.Operation == "tag":
			lines = append(lines, fmt.Sprintf("%s v%d", t.Table, t.Version))
		case t.Unchanged:
		case t.Operation == "drop":
			lines = append(lines, t.Table+" dropped")
		case t.Operation == "undrop" && t.NewName != "":
			lines = append(lines, fmt.Sprintf("%s is back as %s", t.Table, t.NewName))
		case t.Operation == "undrop":
			lines = append(lines, t.Table+" is back")
		case t.Operation == "rename":
			lines = append(lines, fmt.Sprintf("%s is renamed to %s", t.Table, t.NewName))
		default:
			lines = append(lines, strings.Join(append([]string{t.Table + " " + t.Summary()}, t.Altered...), "; "))
		}
	}
	if result.Repeated {
		summary += " (repeated)"
	}
	if result.DryRun {
		summary += " (dry run)"
	}
	return append(lines, summary)
}
