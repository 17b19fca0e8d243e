package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lakefs-mount/schema"
	"lakefs-mount/versions"
)

func createCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "create LAKE/TABLE [FILE...]", Args: cobra.MinimumNArgs(1)}
	flags := addInputFlags(cmd)
	declared := cmd.Flags().String("schema", "", "declare some or all `columns`, as in 'id int64 not null, tags list<string>'")
	var options versions.CreateOptions
	cmd.Flags().StringSliceVar(&options.Key, "key", nil, "tell rows apart by these `columns`, for upsert and delete")
	cmd.Flags().StringSliceVar(&options.Precombine, "precombine", nil, "among rows with one key, let the greatest value of these `columns` win")
	cmd.Flags().StringSliceVar(&options.PartitionBy, "partition-by", nil, "keep each value of these `columns` in files of its own")
	merges := []string{string(versions.MergeOnRead), string(versions.MergeOnWrite)}
	merge := cmd.Flags().String("merge", merges[0], "`when` files lose their replaced and deleted rows: "+strings.Join(merges, " or "))
	completeFlag(cmd, "merge", merges)
	settings := cmd.Flags().StringArray("set", nil, setUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		for flag, columns := range map[string][]string{"key": options.Key, "precombine": options.Precombine, "partition-by": options.PartitionBy} {
			if cmd.Flags().Changed(flag) && len(columns) == 0 {
				return usagef("--%s is empty; name a column, or leave it out", flag)
			}
			trimSpaces(columns)
		}
		if !slices.Contains(merges, *merge) {
			return usagef("--merge takes %s, not %q", strings.Join(merges, " or "), *merge)
		}
		if cmd.Flags().Changed("merge") {
			options.Merge = versions.Merge(*merge)
		}
		if options.Options, err = parseSettings(*settings); err != nil {
			return err
		}
		if cmd.Flags().Changed("schema") {
			if options.Schema, err = schema.Parse(*declared); err != nil {
				return usageError{err}
			}
		} else if len(args) == 1 {
			return usagef("a table needs columns; give a FILE or --schema")
		}
		return flags.write(cmd, args, func(inputs []versions.Input, common versions.WriteOptions) (string, versions.Result, error) {
			lake, name, err := openForCreate(args[0])
			if err != nil {
				return "", versions.Result{}, err
			}
			options.WriteOptions = common
			result, err := lake.Create(cmd.Context(), name, inputs, options)
			return name, result, err
		})
	}
	return cmd
}

func trimSpaces(names []string) {
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
	}
}

// parseSettings reads the values of --set as alter does.
func parseSettings(texts []string) (map[string]string, error) {
	options := map[string]string{}
	for _, text := range texts {
		if _, err := versions.ParseAlteration(versions.AlterSet, text); err != nil {
			return nil, usageError{err}
		}
		name, value, _ := strings.Cut(text, "=")
		options[name] = value
	}
	return options, nil
}

// openForCreate splits LAKE/TABLE, where neither needs to exist. The lake validates the table's name.
func openForCreate(arg string) (*versions.Lake, string, error) {
	dir, name := filepath.Split(arg)
	if trimmed := strings.TrimRight(dir, "/"); name == "" && versions.IsLake(filepath.Dir(trimmed)) {
		dir, name = filepath.Split(trimmed)
	}
	lakeDir, rest, inLake := locate(dir + ".")
	switch {
	case strings.Contains(arg, "://"):
		return nil, "", errLakeIsURL
	case inLake && rest != ".":
		return nil, "", fmt.Errorf("%q cannot be a table's name in the lake %s: it has a slash, and lakes do not nest; choose another", rest+"/"+name, lakeDir)
	case inLake:
	case dir == "" || versions.IsLake(arg):
		return nil, "", usagef("%s does not name both a lake and a table; write it as %s", arg, filepath.Join(arg, "TABLE"))
	default:
		lakeDir = dir
	}
	lake, err := versions.OpenOrNew(lakeDir)
	return lake, name, err
}
