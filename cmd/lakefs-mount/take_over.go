package main

import (
	"fmt"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"lakefs-mount/internal/base"
)

func takeOverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:  "take-over LAKE",
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeFolders,
	}
	asJSON := cmd.Flags().Bool("json", false, "print a JSON object")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		lake, err := openLake(args[0])
		if err != nil {
			return err
		}
		wasCopy, err := lake.TakeOver(cmd.Context())
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(map[string]bool{"was_copy": wasCopy})
		}
		what := "was the lake's owner already, and stays that"
		if wasCopy {
			what = "has taken over, and any other copy can now only read; run: lakefs-mount check " + shellescape.Quote(args[0])
		}
		_, err = fmt.Println(base.EscapeControls(args[0]+" "+what, ""))
		return err
	}
	return cmd
}
