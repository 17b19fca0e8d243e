package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/diff"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
	"lakefs-mount/versions"
)

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "diff A B", Args: cobra.ExactArgs(2)}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 1 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeTables(true, cobra.ShellCompDirectiveNoFileComp)(cmd, nil, prefix)
	}
	limit := cmd.Flags().Uint32("limit", 10, "print at most `N` rows of each table; 0 prints all, as --json does without this flag")
	countsOnly := cmd.Flags().Bool("stat", false, "print the counts and the schema changes, and no rows")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON array, with an object for each table")
	cmd.MarkFlagsMutuallyExclusive("limit", "stat")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		tables, err := compareArgs(cmd.Context(), args[0], args[1])
		if err != nil {
			return err
		}
		p := diffPrinter{out: bufio.NewWriter(os.Stdout), limit: int(*limit), showsRows: !*countsOnly}
		printAll := p.printText
		if *asJSON {
			if printAll = p.printJSON; !cmd.Flags().Changed("limit") {
				p.limit = 0
			}
		}
		err = printAll(cmd.Context(), tables)
		return cmp.Or(p.out.Flush(), err)
	}
	return cmd
}

type tableDiffs = iter.Seq2[*versions.TableDiff, error]

// compareArgs compares two lakes, or two versions.
func compareArgs(ctx context.Context, a, b string) (tableDiffs, error) {
	oldLake, old, err := openLakeOrVersion(ctx, a)
	if err != nil {
		return nil, err
	}
	newLake, current, err := openLakeOrVersion(ctx, b)
	switch {
	case err != nil:
		return nil, err
	case old == nil && current == nil:
		return oldLake.Diff(ctx, newLake), nil
	case old == nil || current == nil:
		return nil, usagef("one of %s and %s is a lake, and the other a table; give two lakes or two tables", a, b)
	}
	return func(yield func(*versions.TableDiff, error) bool) { yield(old.Diff(ctx, current)) }, nil
}

// openLakeOrVersion opens LAKE, or else LAKE/TABLE or a version's folder in it.
func openLakeOrVersion(ctx context.Context, arg string) (*versions.Lake, *versions.Snapshot, error) {
	if at, found := locate(arg); !found || at.rest == "." {
		lake, err := openLake(arg)
		return lake, nil, err
	}
	lake, path, err := openPath(arg)
	if err != nil {
		return nil, nil, err
	}
	name, folder, _ := strings.Cut(path, "/")
	table, err := lake.Table(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	version, rest, isRows, err := read.ParseRowPath(strings.Split(cmp.Or(folder, "latest"), "/"))
	if err != nil && version.Kind == view.VersionFolder && strings.HasPrefix(folder, "at/") {
		return nil, nil, err
	} else if err != nil || !isRows || version.Kind != view.VersionFolder || len(rest) > 0 {
		return nil, nil, usagef("%s is not a version; after the table, give nothing, latest, a number like v3, tags/NAME or at/TIME", arg)
	}
	snapshot, err := table.Snapshot(ctx, version.End)
	return lake, snapshot, err
}

// diffPrinter prints each table as soon as it has been compared. out keeps any write error.
type diffPrinter struct {
	out       *bufio.Writer
	limit     int
	showsRows bool
}

func (p *diffPrinter) line(format string, args ...any) error {
	_, err := fmt.Fprintln(p.out, base.EscapeControls(fmt.Sprintf(format, args...), ""))
	return err
}

func (p *diffPrinter) printText(ctx context.Context, tables tableDiffs) error {
	changed, unchanged := 0, 0
	for t, err := range tables {
		if err != nil {
			return err
		} else if t.Status == diff.Unchanged {
			unchanged++
			continue
		}
		changed++
		if err := cmp.Or(p.printTable(ctx, t), p.out.Flush()); err != nil {
			return err
		}
	}
	switch {
	case changed == 0:
		return p.line("no differences")
	case unchanged == 1:
		return p.line("1 other table is the same")
	case unchanged > 1:
		return p.line("%d other tables are the same", unchanged)
	}
	return nil
}

func (p *diffPrinter) printTable(ctx context.Context, t *versions.TableDiff) error {
	var subject string
	switch {
	case t.Before == nil || t.After == nil:
		subject = fmt.Sprintf("%s v%d (%s)", t.Name, cmp.Or(t.Before, t.After).Version, t.Status)
	case t.Before.Table == t.After.Table:
		subject = fmt.Sprintf("%s v%d -> v%d", t.Name, t.Before.Version, t.After.Version)
	default:
		subject = fmt.Sprintf("%s v%d -> %s v%d", t.Before.Table, t.Before.Version, t.After.Table, t.After.Version)
	}
	err := p.line("%s: %d inserted, %d updated, %d deleted", subject, t.Inserted, t.Updated, t.Deleted)
	for _, alteration := range t.Altered {
		err = p.line("  %s", alteration)
	}
	if !p.showsRows {
		return err
	}
	more := t.Inserted + t.Updated + t.Deleted
	for row, err := range t.Rows(ctx, p.limit) {
		if err == nil {
			more, err = more-1, p.line("  %s", row)
		}
		if err != nil {
			return err
		}
	}
	if more > 0 {
		return p.line("  ... and %d more; --limit 0 shows all", more)
	}
	return err
}

// printJSON prints an array of tables, each of which ends with the array of its rows. A row has a line of its own.
func (p *diffPrinter) printJSON(ctx context.Context, tables tableDiffs) error {
	separator := "\n"
	_ = p.out.WriteByte('[')
	for t, err := range tables {
		var text string
		if err == nil {
			text, err = encodeJSON(t)
		}
		if err != nil {
			return err
		}
		_, _ = p.out.WriteString(separator + strings.TrimSuffix(text, "}"))
		if separator = ",\n"; p.showsRows {
			if err := p.printJSONRows(ctx, t); err != nil {
				return err
			}
		}
		_ = p.out.WriteByte('}')
	}
	_, err := p.out.WriteString("\n]\n")
	return err
}

func (p *diffPrinter) printJSONRows(ctx context.Context, t *versions.TableDiff) error {
	separator := "\n"
	_, _ = p.out.WriteString(`,"rows":[`)
	for row, err := range t.Rows(ctx, p.limit) {
		var text string
		if err == nil {
			text, err = encodeJSON(row)
		}
		if err == nil {
			_, err = p.out.WriteString(separator + text)
		}
		if separator = ",\n"; err != nil {
			return err
		}
	}
	return p.out.WriteByte(']')
}
