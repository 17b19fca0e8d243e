package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:  "init LAKE",
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeFolders,
	}
	options := versions.InitOptions{Notice: notice}
	cmd.Flags().StringVar(&options.Meta, "meta", "", "keep the metadata at `URL`, like postgres://user@host/database; ?schema=NAME tells the lakes of one database apart")
	cmd.Flags().StringVar(&options.Data, "data", "", "keep the files at `URL`, like s3://bucket/prefix or hdfs://namenode/path")
	cacheSize := addCacheSize(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print a JSON object")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		for _, flag := range []string{"meta", "data"} {
			if value, _ := cmd.Flags().GetString(flag); value == "" && cmd.Flags().Changed(flag) { // probably an unset shell variable
				return usagef("--%s is empty; give a URL, or leave it out", flag)
			}
		}
		if options.CacheSize, err = cacheSize(); err != nil {
			return err
		}
		at, err := locateLake(args[0])
		if err == nil && at.branch != versions.MainBranch {
			_, err = at.open(versions.Open)
		}
		if err != nil {
			return err
		}
		result, err := versions.Init(cmd.Context(), at.dir, options)
		if err != nil {
			return err
		}
		what := "has joined the lake"
		if result.Created {
			what = "is a new lake"
		} else if options.Meta == "" {
			what = "is already a lake"
		}
		return printResult(*asJSON, result, fmt.Sprintf("%s %s, with its metadata in %s and its files in %s", args[0], what, result.Meta, result.Data))
	}
	return cmd
}
