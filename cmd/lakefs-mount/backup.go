package main

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"lakefs-mount/fusefs"
	"lakefs-mount/versions"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup LAKE DEST",
		Short: "Copy the lake as of one moment, while writers go on",
		Long: `Make DEST a lake that is this one as of one moment, while writers go on.

Repeating it copies only what is new, and removes what the lake has vacuumed or purged.
DEST must be absent, empty, or an earlier backup that nobody has changed.

Either lake may be on servers. So a new folder as DEST makes a shared lake local,
and a folder that init has just made moves a local lake to its servers.`,
		Args: cobra.ExactArgs(2), ValidArgsFunction: completeFolders,
	}
	asJSON := cmd.Flags().Bool("json", false, "print a JSON object")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if strings.Contains(args[1], "://") {
			return usagef("DEST is a URL, but a backup is a local folder; to keep its files on S3, first run: lakefs-mount init DEST --data s3://bucket/prefix")
		}
		if _, _, isMounted := fusefs.Locate(args[1]); isMounted {
			return usagef("%s is in the mount of a lake, but a backup is a folder of its own", args[1])
		}
		lake, err := openLake(args[0])
		if err != nil {
			return err
		}
		bar := newProgress("backup " + args[0])
		result, err := lake.Backup(cmd.Context(), args[1], versions.BackupOptions{Progress: bar.update})
		if bar.clear(); err != nil {
			return partlyTended(err)
		}
		if *asJSON {
			return printJSON(result)
		}
		_, err = fmt.Printf("%s in %s: %d copied (%s), %d removed\n",
			count(result.Tables, "table"), count(result.Files, "file"), result.Copied, humanize.IBytes(uint64(result.Bytes)), result.Removed)
		return err
	}
	return cmd
}
