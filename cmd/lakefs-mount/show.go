package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/input/textio"
	"lakefs-mount/schema"
	"lakefs-mount/versions"
)

func showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:  "show LAKE/TABLE[/PATH]",
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeTables(true, cobra.ShellCompDirectiveNoFileComp),
	}
	limit := cmd.Flags().Uint("limit", 20, "print at most `N` rows; 0 prints all")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON array")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		lake, path, err := openPath(args[0])
		if err != nil {
			return err
		}
		rows, err := lake.Rows(cmd.Context(), path)
		if errors.Is(err, versions.ErrNotRows) {
			if !cmd.Flags().Changed("limit") {
				*limit = 0
			}
			return showPath(lake.FS(cmd.Context()), path, *limit, *asJSON)
		} else if err != nil {
			return err
		}
		shown, err := showRows(cmd.Context(), rows, *limit, *asJSON)
		if err == nil && int64(shown) < rows.Count() && !cmd.Flags().Changed("limit") {
			warn("these are %d of %d rows; --limit 0 shows all", shown, rows.Count())
		}
		return err
	}
	return cmd
}

func showRows(ctx context.Context, rows *versions.Rows, limit uint, asJSON bool) (shown int, err error) {
	list, inJSON := newListing(asJSON, columnNames(rows.Schema())...), jsonColumns(rows.Schema())
	for row, err := range rows.JSON(ctx) {
		if err == nil && asJSON {
			err = list.add(row)
		} else if err == nil {
			err = list.addJSONRow(row, inJSON)
		}
		if err != nil {
			return 0, err
		}
		if uint(list.count) == limit {
			break
		}
	}
	return list.count, list.end()
}

func columnNames(s schema.Schema) (names []string) {
	for _, f := range s.Fields {
		names = append(names, f.Name)
	}
	return names
}

func jsonColumns(s schema.Schema) map[string]*schema.Field {
	byName := map[string]*schema.Field{}
	for i := range s.Fields {
		if f := &s.Fields[i]; f.Type.Kind == schema.JSON {
			byName[f.Name] = f
		}
	}
	return byName
}

// addJSONRow prints a JSON row as cells.
func (l *listing) addJSONRow(row []byte, inJSON map[string]*schema.Field) error {
	_, cells, err := cellsOf(row, inJSON)
	if err != nil {
		return err
	}
	return l.add(nil, cells...)
}

// cellsOf splits a JSON row into column names and cells. Strings lose their quotes, and json and
// nested values stay JSON.
func cellsOf(row []byte, inJSON map[string]*schema.Field) (keys, cells []string, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(row), jsontext.AllowDuplicateNames(true))
	for _, err = decoder.ReadToken(); err == nil && decoder.PeekKind() != '}'; {
		var key jsontext.Token
		var name string
		var value jsontext.Value
		if key, err = decoder.ReadToken(); err == nil {
			name = key.String()
			value, err = decoder.ReadValue()
		}
		isNull, isString := value.Kind() == 'n', value.Kind() == '"'
		if f := inJSON[name]; f != nil {
			isNull, isString = textio.IsNoValue(f, value, decoder.UnreadBuffer()), false
		}
		switch {
		case isNull:
			value = []byte("NULL")
		case isString:
			value, err = jsontext.AppendUnquote(nil, value)
		default:
			value = bytes.ReplaceAll(value, []byte("\t"), nil) // in JSON, a raw tab is always white space
		}
		keys, cells = append(keys, name), append(cells, string(value))
	}
	return keys, cells, err
}

// showPath prints a file that holds no rows, or the names in a folder.
func showPath(tree fs.FS, path string, limit uint, asJSON bool) error {
	info, err := fs.Stat(tree, path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		text, err := fs.ReadFile(tree, path)
		if err == nil {
			_, err = fmt.Print(base.EscapeControls(string(text), "\n"))
		}
		return err
	}
	entries, err := fs.ReadDir(tree, path)
	if err != nil {
		return err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if limit > 0 && limit < uint(len(names)) {
		names = names[:limit]
	}
	return printList(asJSON, nil, names, func(name string) []string { return []string{name} })
}
