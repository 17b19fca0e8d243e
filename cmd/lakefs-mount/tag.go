package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func tagCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "tag LAKE[/TABLE] [NAME [VERSION]]", Args: cobra.RangeArgs(1, 3)}
	flags := addWriteFlags(cmd)
	deletes := cmd.Flags().Bool("delete", false, "remove the tag")
	force := cmd.Flags().Bool("force", false, "move the tag if it names another version")
	tagTable := flags.onTable(func(ctx context.Context, table *versions.Table) (versions.Result, error) {
		name, version := flags.args[1], append(flags.args, "latest")[2]
		if *deletes {
			flags.subject = "is no longer tagged " + name
			return table.Untag(ctx, name, flags.options)
		}
		flags.subject = "is tagged " + name
		return table.Tag(ctx, name, version, versions.TagOptions{WriteOptions: flags.options, Force: *force})
	})
	writeTag := flags.orWholeLake(tagTable, func(ctx context.Context, lake *versions.Lake) (versions.LakeResult, string, error) {
		name, when := flags.args[1], append(flags.args, "latest")[2]
		if *deletes {
			result, err := lake.Untag(ctx, name, flags.options)
			return result, "the lake is no longer tagged " + name, err
		}
		result, err := lake.Tag(ctx, name, when, versions.TagOptions{WriteOptions: flags.options, Force: *force})
		return result, "the lake is tagged " + name, err
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 1 && !*deletes && !*force && isLake(args[0]):
			return listLakeTags(cmd, args[0], flags.asJSON)
		case len(args) == 1 && !*deletes && !*force:
			return listTags(cmd, args[0], flags.asJSON)
		case len(args) == 1:
			return usagef("give the tag's name")
		case *deletes && len(args) == 3:
			return usagef("--delete takes a tag's name alone; leave out %q", args[2])
		}
		return writeTag(cmd, args)
	}
	return cmd
}

func listTags(cmd *cobra.Command, arg string, asJSON bool) error {
	table, err := openTable(cmd.Context(), arg)
	if err != nil {
		return err
	}
	tags, err := table.Tags(cmd.Context())
	if err != nil {
		return err
	}
	return printList(asJSON, []string{"TAG", "VERSION", "TIME", "USER", "MESSAGE"}, tags, func(tag versions.Tag) []string {
		return []string{tag.Name, fmt.Sprint("v", tag.Version), tag.Time.String(), tag.User, tag.Message}
	})
}

func listLakeTags(cmd *cobra.Command, arg string, asJSON bool) error {
	lake, err := openLake(arg)
	if err != nil {
		return err
	}
	tags, err := lake.Tags(cmd.Context())
	if err != nil {
		return err
	}
	return printList(asJSON, []string{"TAG", "AT", "TABLES", "USER", "MESSAGE"}, tags, func(tag versions.LakeTag) []string {
		return []string{tag.Name, tag.At.String(), fmt.Sprint(len(tag.Versions)), tag.User, tag.Message}
	})
}
