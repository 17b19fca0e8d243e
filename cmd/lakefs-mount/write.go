package main

import (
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
	subject   string // the end of the summary line of attach, import, tag and undrop
	operation string // overrides the result's operation, which for attach and import is the source's
}

func addWriteFlags(cmd *cobra.Command) *writeFlags {
	w, flags := new(writeFlags), cmd.Flags()
	flags.StringVarP(&w.options.Message, "message", "m", "", "record a `message` with the commit")
	flags.StringVar(&w.ifVersion, "if-version", "", "fail with status 3 unless version `N` is the newest")
	flags.StringVar(&w.options.TxnID, "txn-id", "", "make a retry with the same `ID` change nothing, and report the first result")
	flags.BoolVar(&w.options.DryRun, "dry-run", false, "check the input and show the result, but change nothing")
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

// write parses the flags and inputs, calls do, and prints the result under the table name that do returns.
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
	// The write has committed, so a failure to print must not look like a failed write.
	signal.Ignore(syscall.SIGPIPE)
	if err := w.report(os.Stdout, table, result); err != nil {
		warn("the write succeeded as v%d, but its result could not be printed: %v", result.Version, err)
	}
	return nil
}

// watch makes the next write show its progress and its notices.
func (w *writeFlags) watch(label string) *progress {
	bar := newProgress(label)
	w.options.Progress, w.options.Notice = bar.update, bar.warn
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

// writeName is write for a table that need not exist.
func (w *writeFlags) writeName(cmd *cobra.Command, args []string, do func(*versions.Lake, string, versions.WriteOptions) (versions.Result, error)) error {
	return w.write(cmd, args, func(_ []versions.Input, options versions.WriteOptions) (string, versions.Result, error) {
		lake, name, err := openName(args[0])
		if err != nil {
			return "", versions.Result{}, err
		}
		result, err := do(lake, name, options)
		return name, result, err
	})
}
