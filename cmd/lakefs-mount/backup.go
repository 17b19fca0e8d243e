package main

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"lakefs-mount/fusefs"
	"lakefs-mount/versions"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:  "backup LAKE DEST",
		Args: cobra.ExactArgs(2), ValidArgsFunction: completeFolders,
	}
	asJSON := cmd.Flags().Bool("json", false, "print a JSON object")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if strings.Contains(args[1], "://") {
			return usagef("DEST is a URL, but a backup is a local folder; to keep its files on S3 or HDFS, first run: lakefs-mount init DEST --data URL")
		}
		if _, _, isMounted := fusefs.Locate(args[1]); isMounted {
			return usagef("%s is in the mount of a lake, but a backup is a folder of its own", args[1])
		} else if err := checkHidesNoBranch(args[1]); err != nil {
			return err
		}
		lake, err := openLake(args[0])
		if err != nil {
			return err
		}
		bar := newProgress("backup " + args[0])
		result, err := lake.Backup(cmd.Context(), args[1], versions.BackupOptions{Progress: bar.update})
		if bar.clear(); err != nil {
			return explainInterruption(err)
		}
		tables, files := english.Plural(result.Tables, "table", ""), english.Plural(result.Files, "file", "")
		size := humanize.IBytes(uint64(result.Bytes))
		return printResult(*asJSON, result, fmt.Sprintf("%s in %s: %d copied (%s), %d removed", tables, files, result.Copied, size, result.Removed))
	}
	return cmd
}
