package main

import (
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"lakefs-mount/internal/lake"
	"lakefs-mount/versions"
)

// completeTables completes the first argument: with folders, or inside a lake with tables and, if
// withPaths, their paths. Later arguments get the directive then.
func completeTables(withPaths bool, then cobra.ShellCompDirective) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, then
		}
		parent, prefix := filepath.Split(typed)
		lakeDir, rest, inLake := locate(parent + ".")
		if !inLake {
			return nil, cobra.ShellCompDirectiveFilterDirs
		}
		lake.PostponeMigration() // pressing Tab must not change a lake
		opened, err := versions.Open(lakeDir)
		if err != nil || rest != "." && !withPaths {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		entries, _ := fs.ReadDir(opened.FS(cmd.Context()), rest) // on an error, offer nothing
		var names []cobra.Completion
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), prefix) {
				names = append(names, parent+entry.Name())
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeTable is for a command whose only argument is a table.
var completeTable = completeTables(false, cobra.ShellCompDirectiveNoFileComp)

func completeFolders(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

func completeFlag(cmd *cobra.Command, flag string, choices []string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}
