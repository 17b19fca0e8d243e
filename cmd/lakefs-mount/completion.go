package main

import (
	"context"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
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
		at, inLake := locate(parent + ".")
		if !inLake {
			return completeLakes(cmd.Context(), typed, "/")
		} else if at.rest != "." && at.rest != read.BranchesFolder && !withPaths {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeNames(cmd.Context(), at, parent, prefix, ""), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeNames offers each name in a folder of a lake's tree that has a prefix, between two texts. On an error it offers nothing.
func completeNames(ctx context.Context, folder location, before, prefix, after string) (names []cobra.Completion) {
	lake.PostponeMigration() // pressing Tab must not change a lake
	opened, err := folder.open(versions.Open)
	if err != nil {
		return nil
	}
	entries, _ := fs.ReadDir(opened.FS(ctx), folder.rest)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			names = append(names, before+entry.Name()+after)
		}
	}
	return names
}

// completeLakes offers folders, or after LAKE@ the branches, each followed by a text.
func completeLakes(ctx context.Context, typed, after string) ([]cobra.Completion, cobra.ShellCompDirective) {
	at, found := locate(typed)
	before, hasBranch := strings.CutSuffix(typed, "@"+at.branch)
	if !found || !hasBranch || at.rest != "." {
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	names, directive := completeNames(ctx, branchesOf(at), before+"@", at.branch, after), cobra.ShellCompDirectiveNoFileComp
	if names == nil { // a folder's name may have an @ too
		return nil, cobra.ShellCompDirectiveFilterDirs
	} else if after != "" {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	return names, directive
}

func branchesOf(at location) location {
	return location{dir: at.dir, branch: versions.MainBranch, rest: read.BranchesFolder}
}

// completeBranchOfLake offers the branches of the lake that the first argument names.
func completeBranchOfLake(cmd *cobra.Command, args []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		if at, found := locate(args[0]); found {
			names = completeNames(cmd.Context(), branchesOf(at), "", typed, "")
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func completeLakeAndBranch(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if cmd.Flags().Changed("undelete") && len(args) == 1 { // it takes no name that is in use
		return nil, cobra.ShellCompDirectiveNoFileComp
	} else if len(args) == 1 {
		return completeBranchOfLake(cmd, args, typed)
	}
	return completeFolders(cmd, args, typed)
}

// completeTable is for a command whose only argument is a table.
var completeTable = completeTables(false, cobra.ShellCompDirectiveNoFileComp)

// completeFolders is for arguments that are lakes or other folders.
func completeFolders(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return completeLakes(cmd.Context(), typed, "")
}

func completeFlag(cmd *cobra.Command, flag string, choices []string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}
