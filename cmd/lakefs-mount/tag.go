package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func tagCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "tag LAKE/TABLE [NAME [VERSION]]", Args: cobra.RangeArgs(1, 3)}
	flags := addWriteFlags(cmd)
	deletes := cmd.Flags().Bool("delete", false, "remove the tag")
	force := cmd.Flags().Bool("force", false, "move the tag if it names another version")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 1 && !*deletes && !*force:
			return listTags(cmd, args[0], flags.asJSON)
		case len(args) == 1:
			return usagef("give the tag's name")
		case *deletes && len(args) == 3:
			return usagef("--delete takes a tag's name alone; leave out %q", args[2])
		}
		name, version := args[1], append(args, "latest")[2]
		if flags.subject = "is tagged " + name; *deletes {
			flags.subject = "is no longer tagged " + name
		}
		return flags.writeTable(cmd, args[:1], func(table *versions.Table, _ []versions.Input, options versions.WriteOptions) (versions.Result, error) {
			if *deletes {
				return table.Untag(cmd.Context(), name, options)
			}
			return table.Tag(cmd.Context(), name, version, versions.TagOptions{WriteOptions: options, Force: *force})
		})
	}
	return cmd
}

func listTags(cmd *cobra.Command, arg string, asJSON bool) error {
	table, _, err := openTable(cmd.Context(), arg)
	if err != nil {
		return err
	}
	tags, err := table.Tags(cmd.Context())
	if err != nil {
		return err
	}
	list := newListing(asJSON, "TAG", "VERSION", "TIME", "USER", "MESSAGE")
	for _, tag := range tags {
		if err := list.add(tag, tag.Name, fmt.Sprint("v", tag.Version), tag.Time.String(), tag.User, tag.Message); err != nil {
			return err
		}
	}
	return list.end()
}
