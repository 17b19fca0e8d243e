package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/dustin/go-humanize/english"

	"lakefs-mount/internal/base"
	"lakefs-mount/versions"
)

// report prints the result of a write, and warns if it did less than the user may think.
func (w *writeFlags) report(out io.Writer, table string, result versions.Result) error {
	operation := cmp.Or(w.operation, result.Operation)
	if warning := warningFor(table, operation, result); warning != "" {
		warn("%s", warning)
	}
	if w.asJSON {
		return printResult(true, result)
	}
	line := table + " " + result.Summary()
	switch operation {
	case "drop":
		if line = table + " dropped"; result.Unchanged && !result.Repeated {
			return nil
		} else if result.Unchanged {
			line = table + " was not there to drop"
		}
	case "rename":
		line = fmt.Sprintf("%s is renamed to %s, at v%d", table, result.NewName, result.Version)
	case "": // a script repeats a write to a table that it has since dropped or renamed
		line = table + " was written before"
	case "undrop":
		line = fmt.Sprintf("%s is back%s, at v%d", table, w.subject, result.Version)
	case "tag":
		line = fmt.Sprintf("%s v%d %s", table, result.Version, w.subject)
	case "attach":
		line = fmt.Sprintf("%s is attached to %s, at v%d with %s", table, w.subject, result.Version, english.Plural(int(result.Rows), "row", ""))
	case "import":
		line = fmt.Sprintf("%s is imported from %s, at v%d with %s", table, w.subject, result.Version, english.Plural(int(result.Rows), "row", ""))
	case "compact":
		line += fmt.Sprintf("; %s compacted into %d", english.Plural(result.FilesIn, "file", ""), result.FilesOut)
	case "purge":
		line += fmt.Sprintf("; %s purged from history", english.Plural(int(result.Purged), "stored row", ""))
	}
	if result.Repeated {
		line += " (repeated)"
	}
	if result.DryRun {
		line += " (dry run)"
	}
	if _, err := fmt.Fprintln(out, base.EscapeControls(line, "")); err != nil || result.Preview == nil || out != os.Stdout {
		return err
	}
	return printPreview(result.Preview)
}

func warningFor(table, operation string, result versions.Result) string {
	if result.Repeated {
		return fmt.Sprintf("transaction %q was done before, so nothing was changed", result.TxnID)
	}
	unchanged, isSpecial := map[string]string{
		"alter":   "the table is like that already, so there is no new version",
		"restore": "the table is like that already, so there is no new version",
		"compact": "no file needs compacting, so there is no new version",
		"purge":   "no row was found in any version, so there is no new version",
		"drop":    fmt.Sprintf("there is no table %q, so nothing was changed", table),
		"create":  "the table exists already, so nothing was changed",
	}[operation]
	switch {
	case slices.Contains([]string{"attach", "clone", "import", "rename", "tag", "undrop"}, operation): // these may well change no row
	case result.Unchanged && isSpecial:
		return unchanged
	case result.Unchanged:
		return "no row was touched, so there is no new version"
	case !isSpecial && result.Inserted+result.Updated+result.Deleted == 0:
		return "the table has no rows with the deleted keys, but older ones that arrive later will be stale"
	}
	return ""
}

// printPreview shows how a dry run read its input.
func printPreview(p *versions.Preview) error {
	fmt.Printf("\nschema: %s\n\n", base.EscapeControls(p.Schema.String(), ""))
	list := newListing(false)
	for i, row := range p.Rows {
		names, cells, err := cellsOf(row, jsonColumns(p.Schema))
		if err != nil {
			return err
		}
		if i == 0 {
			list.row(names...)
		}
		list.row(cells...)
	}
	return list.end()
}
