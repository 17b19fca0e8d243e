package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"lakefs-mount/internal/sql"
	"lakefs-mount/versions"
)

// writeFlags holds the command line of a write.
type writeFlags struct {
	options   versions.WriteOptions
	ifVersion string
	asJSON    bool

	takesFiles   bool // the arguments after the table are input files
	format       string
	keyFiles     []string
	wheres, sets []string

	// These fields are set when the write begins.
	args   []string
	inputs []versions.Input
	change *sql.Change

	subject   string // the end of the summary line of attach, import, tag and undrop
	operation string // overrides the result's operation, which for attach and import is the source's
}

func addWriteFlags(cmd *cobra.Command) *writeFlags {
	w := addLakeWriteFlags(cmd)
	cmd.Flags().StringVar(&w.ifVersion, "if-version", "", "fail with status 3 unless version `N` is the newest")
	cmd.ValidArgsFunction = completeTables(false, cobra.ShellCompDirectiveDefault)
	return w
}

// addLakeWriteFlags adds the flags that do not need the write to be of one table.
func addLakeWriteFlags(cmd *cobra.Command) *writeFlags {
	w, flags := new(writeFlags), cmd.Flags()
	flags.StringVarP(&w.options.Message, "message", "m", "", "record a `message` with the commit")
	addAuthorFlag(cmd, &w.options.User)
	flags.StringVar(&w.options.TxnID, "txn-id", "", "make a retry with the same `ID` change nothing, and report the first result")
	flags.BoolVar(&w.options.DryRun, "dry-run", false, "check the input and show the result, but change nothing")
	flags.BoolVar(&w.asJSON, "json", false, "print the commit record as JSON")
	return w
}

func addAuthorFlag(cmd *cobra.Command, user *string) {
	cmd.Flags().Func("author", "record `NAME` as the user, in place of your login name", func(name string) error {
		if *user = name; strings.TrimSpace(name) == "" { // probably an unset shell variable
			return errors.New("it is empty; give a name, or leave it out")
		}
		return nil
	})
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

// action is the RunE of a command.
type action = func(cmd *cobra.Command, args []string) error

// opener opens the lake of LAKE/TABLE, and returns TABLE.
type opener func(arg string) (*versions.Lake, string, error)

// onLake returns an action that parses the flags and inputs, opens the lake of the first argument, calls do with the
// table's name, and prints the result.
func (w *writeFlags) onLake(open opener, do func(context.Context, *versions.Lake, string) (versions.Result, error)) action {
	return func(cmd *cobra.Command, args []string) error {
		w.args = args
		if err := cmp.Or(w.parseChange(), w.parse(cmd)); err != nil {
			return err
		}
		if w.takesFiles {
			if err := w.parseInputs(slices.Concat(w.keyFiles, args[1:])); err != nil { // with --keys *.csv, all but the first file are arguments
				return err
			}
		}
		lake, name, err := open(args[0])
		if err != nil {
			return err
		}
		bar := w.watch(cmd.Name() + " " + args[0])
		result, err := do(cmd.Context(), lake, name)
		if bar.clear(); err != nil {
			return err
		}
		// The write has committed, so a failure to print must not look like a failed write.
		signal.Ignore(syscall.SIGPIPE)
		if err := w.report(os.Stdout, name, result); err != nil {
			warn("the write succeeded as v%d, but its result could not be printed: %v", result.Version, err)
		}
		return nil
	}
}

// watch makes the next write show its progress and its notices.
func (w *writeFlags) watch(label string) *progress {
	bar := newProgress(label)
	w.options.Progress, w.options.Notice = bar.update, bar.warn
	return bar
}

// onTable is onLake for a table that exists.
func (w *writeFlags) onTable(do func(context.Context, *versions.Table) (versions.Result, error)) action {
	return w.onLake(openName, func(ctx context.Context, lake *versions.Lake, name string) (versions.Result, error) {
		table, err := lake.Table(ctx, name)
		if err != nil {
			return versions.Result{}, err
		}
		return do(ctx, table)
	})
}

func (w *writeFlags) addWhereFlag(cmd *cobra.Command, verb string) {
	cmd.Flags().Func("where", verb+" the rows for which the SQL condition `P` is true", func(text string) error {
		w.wheres = append(w.wheres, text)
		return nil
	})
}

// checkWhereOrKeys checks that either --where or --keys is given.
func (w *writeFlags) checkWhereOrKeys(cmd *cobra.Command, args []string) error {
	switch {
	case w.wheres != nil && len(w.keyFiles)+len(args) > 1:
		return usagef("--where takes no file; give either it or --keys, and quote a condition that has spaces")
	case w.wheres == nil && len(w.keyFiles) == 0:
		return usagef("say which rows to %s with --keys FILE or --where P", cmd.Name())
	}
	return nil
}

func (w *writeFlags) parseChange() (err error) {
	if len(w.wheres) > 1 {
		return usagef("--where is given twice; join the conditions with AND or OR")
	}
	w.change, err = sql.ParseChange(w.sets, w.wheres)
	return err
}
