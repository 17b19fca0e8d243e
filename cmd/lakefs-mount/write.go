package main

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

// writeFlags are the flags that every write takes.
type writeFlags struct {
	options   versions.WriteOptions
	ifVersion string
	format    string
	asJSON    bool
}

func addWriteFlags(cmd *cobra.Command) *writeFlags {
	w, flags := new(writeFlags), cmd.Flags()
	flags.StringVarP(&w.options.Message, "message", "m", "", "record a `message` with the commit")
	flags.StringVar(&w.ifVersion, "if-version", "", "fail with status 3 unless version `N` is the newest")
	flags.StringVar(&w.options.TxnID, "txn-id", "", "make a repeat with the same `ID` change nothing and report the first result")
	flags.BoolVar(&w.options.DryRun, "dry-run", false, "check all input, show the result and how the first rows are read, but change nothing")
	flags.BoolVar(&w.asJSON, "json", false, "print the commit record as JSON")
	cmd.ValidArgsFunction = completeTables(false, cobra.ShellCompDirectiveDefault)
	return w
}

func (w *writeFlags) parse(cmd *cobra.Command) error {
	if cmd.Flags().Changed("if-version") {
		n, err := strconv.ParseUint(strings.TrimPrefix(w.ifVersion, "v"), 10, 63)
		if err != nil {
			return usagef("--if-version takes a version's number, not %q", w.ifVersion)
		}
		w.options.IfVersion = new(int64(n))
	}
	if cmd.Flags().Changed("txn-id") && w.options.TxnID == "" {
		return usagef("--txn-id is empty, so it would not keep a repeat from committing; give an id")
	}
	return nil
}

// write runs a write and prints its result. do returns the table's name too.
func (w *writeFlags) write(cmd *cobra.Command, args []string, do func([]versions.Input, versions.WriteOptions) (string, versions.Result, error)) error {
	if err := w.parse(cmd); err != nil {
		return err
	}
	inputs, err := w.inputs(args[1:])
	if err != nil {
		return err
	}
	bar := w.watch(cmd.Name() + " " + args[0])
	table, result, err := do(inputs, w.options)
	if bar.clear(); err != nil {
		return err
	}
	// The write is done, so a failure to say so must not look like a write that failed.
	signal.Ignore(syscall.SIGPIPE)
	if err := w.report(os.Stdout, table, result); err != nil {
		warn("the write succeeded as v%d, but its result could not be printed: %v", result.Version, err)
	}
	return nil
}

// watch makes the next write show its progress and its notices.
func (w *writeFlags) watch(label string) *progress {
	bar := newProgress(label)
	w.options.Progress = bar.update
	w.options.Notice = func(text string) {
		bar.clear()
		warn("%s", text)
	}
	return bar
}

// writeTable is write for a table that exists.
func (w *writeFlags) writeTable(cmd *cobra.Command, args []string, do func(*versions.Table, []versions.Input, versions.WriteOptions) (versions.Result, error)) error {
	return w.write(cmd, args, func(inputs []versions.Input, options versions.WriteOptions) (string, versions.Result, error) {
		table, name, err := openTable(cmd.Context(), args[0])
		if err != nil {
			return "", versions.Result{}, err
		}
		result, err := do(table, inputs, options)
		return name, result, err
	})
}

func (w *writeFlags) report(out io.Writer, table string, result versions.Result) error {
	switch {
	case result.Repeated:
		warn("transaction %q was done before, so nothing was changed", result.TxnID)
	case result.Operation == "alter":
		if result.Unchanged {
			warn("the table is like that already, so there is no new version")
		}
	case result.Operation == "drop":
		if result.Unchanged {
			warn("there is no table %q, so nothing was changed", table)
		}
	case result.Unchanged && result.Operation == "create":
		warn("the table exists already, so nothing was changed")
	case result.Unchanged:
		warn("no row was touched, so there is no new version")
	case result.Version > 0 && result.Inserted+result.Updated+result.Deleted == 0:
		warn("the table has no rows with the deleted keys, but older ones that arrive later will be stale")
	}
	if w.asJSON {
		return printJSON(result)
	}
	line := table + " " + result.Summary()
	if result.Operation == "drop" {
		if line = table + " dropped"; result.Unchanged {
			return nil
		}
	}
	if result.DryRun {
		line += " (dry run)"
	}
	if _, err := fmt.Fprintln(out, line); err != nil || result.Preview == nil || out != os.Stdout {
		return err
	}
	return printPreview(result.Preview)
}
