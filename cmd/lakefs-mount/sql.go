package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/column/batch"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/sql"
	"lakefs-mount/internal/sql/sqltext"
	"lakefs-mount/internal/write"
	"lakefs-mount/versions"
)

func sqlCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "sql LAKE [STATEMENT]", Args: cobra.RangeArgs(1, 2)}
	r, formats := &sqlRunner{flags: addWriteFlags(cmd)}, append([]string{tableFormat}, versions.TextFormats()...)
	cmd.ValidArgsFunction = completeFolders
	cmd.Flags().Lookup("json").Usage = "the same as --format json"
	cmd.Flags().StringVar(&r.format, "format", tableFormat, "print results as `FORMAT`: "+strings.Join(formats, ", "))
	addEscapeFlag(cmd, &r.escapesFormulas)
	completeFlag(cmd, "format", formats)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case !slices.Contains(formats, r.format):
			return usagef("--format takes %s, not %q", strings.Join(formats, ", "), r.format)
		case !r.flags.asJSON:
			r.flags.asJSON = strings.HasPrefix(r.format, "json")
		case cmd.Flags().Changed("format") && r.format != "json":
			return usagef("--json and --format disagree; give only one")
		default:
			r.format = "json"
		}
		if err := r.flags.parse(cmd); err != nil {
			return err
		}
		opened, err := openLakeWith(versions.OpenOrNew, args[0])
		if err != nil {
			return err
		}
		if r.session, err = sql.Open(read.TreeOf(opened)); err != nil {
			return err
		}
		defer r.session.Close()
		return r.runAll(cmd.Context(), args[1:])
	}
	return cmd
}

// withCommentsAsText keeps a statement that starts with a comment from being taken for a flag.
func withCommentsAsText(args []string) []string {
	for i := 1; i < len(args) && args[0] == "sql"; i++ {
		name, _, _ := strings.Cut(args[i], "=")
		isValue := slices.Contains([]string{"-m", "--message", "--txn-id"}, args[i-1])
		if !isValue && strings.HasPrefix(name, "--") && strings.Contains(args[i], "\n") && name != "--message" {
			args[i] = " " + args[i]
		}
	}
	return args
}

// sqlRunner runs statements and prints their results.
type sqlRunner struct {
	session *sql.Session
	flags   *writeFlags
	format  string

	escapesFormulas bool

	statements, writes, commits int
}

func (r *sqlRunner) runAll(ctx context.Context, given []string) (err error) {
	// SIGPIPE would silently kill a script that is half done.
	signal.Ignore(syscall.SIGPIPE)
	switch {
	case len(given) > 0 && given[0] != "-":
		if err = r.runScript(ctx, strings.NewReader(given[0])); err == nil && r.statements == 0 {
			return usagef("the statement is empty; give one, or leave it out for a prompt")
		}
	case isTerminal(os.Stdin):
		r.session.ShowsUncommitted = true
		return r.endInput(r.prompt(ctx))
	default:
		err = r.runScript(ctx, os.Stdin)
	}
	if err = r.endInput(err); err != nil && r.commits > 0 {
		return scriptError{err, r.commits}
	}
	return err
}

// endInput rolls back a transaction that is still open. That is a failure, even if the input has ended without an error.
func (r *sqlRunner) endInput(err error) error {
	if isOpen, _ := r.session.InTransaction(); isOpen && err == nil {
		return errors.New("the input ended inside a transaction, so that was rolled back; end it with COMMIT or ROLLBACK")
	}
	return r.session.Fail(err)
}

// runScript runs each statement as soon as it has arrived.
func (r *sqlRunner) runScript(ctx context.Context, in io.Reader) error {
	// A pipe stands between, because a read of standard input cannot be interrupted.
	pipe, feed := io.Pipe()
	defer func() { _ = pipe.Close() }()
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(feed, in)
		feed.CloseWithError(err)
	}()
	var script sqltext.Script
	for buffer, ended := make([]byte, 64<<10), false; !ended; {
		n, err := pipe.Read(buffer)
		script.Add(string(buffer[:n]))
		if errors.Is(err, io.EOF) {
			script.End()
			ended = true
		} else if err != nil {
			return err
		}
		if err := r.runComplete(ctx, &script); err != nil {
			return err
		}
	}
	return nil
}

// runComplete runs the statements of the script that have arrived in full.
func (r *sqlRunner) runComplete(ctx context.Context, script *sqltext.Script) error {
	for {
		statement, err := script.Next()
		if statement == nil {
			return r.session.Fail(err)
		}
		if err := r.run(ctx, statement); err != nil {
			return err
		}
	}
}

func (r *sqlRunner) run(ctx context.Context, statement *sqltext.Fragment) error {
	bar, options := r.flags.watch("sql"), r.flags.options
	if r.statements++; r.writes > 0 {
		if options.IfVersion = nil; options.TxnID != "" {
			options.TxnID += fmt.Sprint("/", r.writes+1)
		}
	}
	outcome, err := r.session.Run(ctx, statement, write.Options(options), r.newPrinter)
	if bar.clear(); err != nil {
		return err
	}
	out := os.Stdout
	if r.format != tableFormat { // the summary line must not mix with rows
		out = os.Stderr
	}
	switch joint := outcome.Committed; {
	case joint != nil:
		r.count(joint.Unchanged || joint.Repeated || joint.DryRun)
		if err := r.reportCommit(out, *joint); err != nil {
			warn("the transaction has committed, but its result could not be printed: %v", err)
		}
	case outcome.IsUncommitted:
		fmt.Fprintln(os.Stderr, base.EscapeControls(uncommittedLine(outcome), ""))
	case outcome.Table != "":
		r.count(outcome.Unchanged || outcome.Repeated || outcome.DryRun)
		if err := r.flags.report(out, outcome.Table, outcome.Result); err != nil {
			warn("the write to %s succeeded, but its result could not be printed: %v", outcome.Table, err)
		}
	}
	return nil
}

// count counts a write statement, or a whole transaction that has one.
func (r *sqlRunner) count(changedNothing bool) {
	if r.writes++; !changedNothing {
		r.commits++
	}
}

func (r *sqlRunner) reportCommit(out io.Writer, result write.JointResult) (err error) {
	if result.Repeated {
		warn("transaction %q was done before, so nothing was changed", result.TxnID)
	}
	if r.flags.asJSON {
		return printResult(true, result)
	}
	summary := "the transaction is committed"
	if result.Unchanged {
		summary += ", and changes no table"
	}
	for _, line := range lakeLines(result, summary) {
		if err == nil {
			_, err = fmt.Fprintln(out, base.EscapeControls(line, ""))
		}
	}
	return err
}

// uncommittedLine describes a write inside a transaction, which has no version.
func uncommittedLine(o sql.Outcome) string {
	_, effect, _ := strings.Cut(o.Summary(), " ")
	switch {
	case o.Unchanged:
		return o.Table + ": nothing to change"
	case o.Operation == lake.OpDrop:
		effect = "dropped"
	case o.Operation == lake.OpRename:
		effect = "renamed to " + o.NewName
	case o.Operation == lake.OpAlter:
		effect = "altered"
	}
	return o.Table + ": " + effect + " (not committed yet)"
}

const tableFormat = "table"

func (r *sqlRunner) newPrinter(layout *batch.Layout) sql.Printer {
	if r.format == tableFormat {
		return &tablePrinter{layout: layout, list: newListing(false, columnNames(layout.Schema)...)}
	}
	text := textio.NewWriter(textOutput(), layout, textio.Format(r.format))
	text.RawFormulas = !r.escapesFormulas
	return text
}

// tablePrinter prints rows as show does.
type tablePrinter struct {
	layout *batch.Layout
	list   *listing
	row    []byte
}

func (p *tablePrinter) Write(b *batch.Batch) error {
	rows, inJSON := textio.NewJSONRows(p.layout, b), jsonColumns(p.layout.Schema)
	for range b.Rows {
		p.row = rows.Next(p.row[:0])
		if err := p.list.addJSONRow(p.row, inJSON); err != nil {
			return err
		}
	}
	return nil
}

func (p *tablePrinter) Close() error { return p.list.end() }
