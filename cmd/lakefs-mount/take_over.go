package main

import (
	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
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
		}
		what := "was the lake's owner already, and stays that"
		if wasCopy {
			what = "has taken over, and any other copy can now only read; run: lakefs-mount check " + shellescape.Quote(args[0])
		}
		return printResult(*asJSON, map[string]bool{"was_copy": wasCopy}, args[0]+" "+what)
	}
	return cmd
}
