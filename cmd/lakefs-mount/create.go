package main

import (
	"context"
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
	options := versions.CreateOptions{Options: map[string]string{}}
	cmd.Flags().StringSliceVar(&options.Key, "key", nil, "tell rows apart by these `columns`, for upsert and delete")
	cmd.Flags().StringSliceVar(&options.Precombine, "precombine", nil, "among rows with one key, let the greatest value of these `columns` win")
	cmd.Flags().StringSliceVar(&options.PartitionBy, "partition-by", nil, "keep each value of these `columns` in files of its own")
	merges := []string{string(versions.MergeOnRead), string(versions.MergeOnWrite)}
	merge := cmd.Flags().String("merge", merges[0], "`when` files lose their replaced and deleted rows: "+strings.Join(merges, " or "))
	completeFlag(cmd, "merge", merges)
	settings := cmd.Flags().StringArray("set", nil, setUsage)
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		for flag, columns := range map[string][]string{"key": options.Key, "precombine": options.Precombine, "partition-by": options.PartitionBy} {
			if cmd.Flags().Changed(flag) && len(columns) == 0 {
				return usagef("--%s is empty; name a column, or leave it out", flag)
			}
		}
		trimSpaces(options.Key, options.Precombine, options.PartitionBy)
		if !slices.Contains(merges, *merge) {
			return usagef("--merge takes %s, not %q", strings.Join(merges, " or "), *merge)
		}
		if cmd.Flags().Changed("merge") {
			options.Merge = versions.Merge(*merge)
		}
		for _, text := range *settings {
			if _, err := versions.ParseAlteration(versions.AlterSet, text); err != nil {
				return err
			}
			name, value, _ := strings.Cut(text, "=")
			options.Options[name] = value
		}
		if cmd.Flags().Changed("schema") {
			options.Schema, err = schema.Parse(*declared)
		} else if len(args) == 1 {
			return usagef("a table needs columns; give a FILE or --schema")
		}
		return err
	}
	cmd.RunE = flags.onLake(openForCreate, func(ctx context.Context, lake *versions.Lake, name string) (versions.Result, error) {
		options.WriteOptions = flags.options
		return lake.Create(ctx, name, flags.inputs, options)
	})
	return cmd
}

func trimSpaces(lists ...[]string) {
	for _, names := range lists {
		for i := range names {
			names[i] = strings.TrimSpace(names[i])
		}
	}
}

// openForCreate splits LAKE/TABLE, where neither needs to exist. The lake validates the table's name.
func openForCreate(arg string) (*versions.Lake, string, error) {
	dir, name := filepath.Split(arg)
	if trimmed := strings.TrimRight(dir, "/"); name == "" && !isLake(trimmed) && isLake(filepath.Dir(trimmed)) {
		dir, name = filepath.Split(trimmed)
	}
	at, inLake := locate(dir + ".")
	switch {
	case strings.Contains(arg, "://"):
		return nil, "", errLakeIsURL
	case inLake && at.rest != ".":
		return nil, "", fmt.Errorf("%q cannot be a table's name in the lake %s: it has a slash, and lakes do not nest; choose another", at.rest+"/"+name, at.dir)
	case inLake && name != "":
	case dir == "" || isLake(arg):
		return nil, "", usagef("%s does not name both a lake and a table; write it as %s", arg, filepath.Join(arg, "TABLE"))
	default:
		at = newLakeAt(dir)
	}
	lake, err := at.open(versions.OpenOrNew)
	return lake, name, err
}
