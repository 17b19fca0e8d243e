package main

import (
	"cmp"
	"context"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"lakefs-mount/versions"
)

func branchCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "branch LAKE [NAME]", Args: cobra.RangeArgs(1, 2), ValidArgsFunction: completeLakeAndBranch}
	var options versions.BranchOptions
	flags := cmd.Flags()
	flags.StringVar(&options.From, "from", "", "start from this `BRANCH`, tag of the lake, or time (default: the branch of LAKE, as it is now)")
	_ = cmd.RegisterFlagCompletionFunc("from", completeBranchOfLake)
	addAuthorFlag(cmd, &options.User)
	deletes := flags.Bool("delete", false, "delete the branch")
	force := flags.Bool("force", false, "with --delete, delete it even if it has unmerged commits")
	undeletes := flags.Bool("undelete", false, "bring back the branch of this name that was deleted last")
	as := flags.String("as", "", "with --undelete, give it this `NAME`, as when its own is taken")
	listsDeleted := flags.Bool("deleted", false, "list the deleted branches that --undelete can bring back")
	asJSON := flags.Bool("json", false, "print a JSON object, or for a list an array")
	cmd.MarkFlagsMutuallyExclusive("from", "delete", "undelete", "deleted")
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		switch {
		case flags.Changed("from") && options.From == "": // probably an unset shell variable
			return usagef("--from is empty; give a branch, a tag or a time, or leave it out")
		case *force && !*deletes:
			return usagef("--force goes with --delete; to make a branch again, delete it first")
		case *as != "" && !*undeletes:
			return usagef("--as goes with --undelete")
		case len(args) == 1 && (*deletes || *undeletes || options.From != ""):
			return usagef("give the branch's name after the lake")
		case len(args) == 2 && args[1] == "":
			return usagef("the branch's name is empty; give one, or leave it out to list the branches")
		case len(args) == 2 && *listsDeleted:
			return usagef("--deleted lists branches, and takes no name; to delete %q, use --delete", args[1])
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		lake, err := openLake(args[0])
		if err != nil {
			return err
		}
		var info versions.BranchInfo
		var what string
		switch ctx := cmd.Context(); {
		case len(args) == 1:
			return listBranches(ctx, lake, *listsDeleted, *asJSON)
		case *undeletes:
			return undeleteBranch(ctx, lake, args[1], *as, *asJSON)
		case *deletes:
			info, err = lake.DeleteBranch(ctx, args[1], *force)
			if what = "is deleted"; info.Unmerged > 0 {
				what += ", with " + english.Plural(int(info.Unmerged), "unmerged commit", "") + "; --undelete brings it back until vacuum frees it"
			}
		default:
			info, err = lake.CreateBranch(ctx, args[1], options)
			what = fmt.Sprintf("is a new branch from %s, with %s", cmp.Or(options.From, info.From), english.Plural(info.Tables, "table", ""))
			if err == nil {
				warnIfHidden(args[0], lake, info.Name)
			}
		}
		if err == nil {
			reportBranch(*asJSON, info, what)
		}
		return err
	}
	return cmd
}

func undeleteBranch(ctx context.Context, lake *versions.Lake, name, as string, asJSON bool) error {
	info, err := lake.UndeleteBranch(ctx, name, as)
	if err == nil {
		warnIfHidden(lake.Dir(), lake, info.Name)
		reportBranch(asJSON, info, "is back, with "+english.Plural(info.Tables, "table", ""))
	}
	return err
}

// reportBranch prints a change that has been made, so a failure to print must not look like a failed change.
func reportBranch(asJSON bool, info versions.BranchInfo, what string) {
	signal.Ignore(syscall.SIGPIPE)
	if err := printResult(asJSON, info, info.Name+" "+what); err != nil {
		warn("%s %s, but that could not be printed: %v", info.Name, what, err)
	}
}

func listBranches(ctx context.Context, lake *versions.Lake, listsDeleted, asJSON bool) error {
	list, when := lake.Branches, "CREATED"
	if listsDeleted {
		list, when = lake.DeletedBranches, "DELETED"
	}
	branches, err := list(ctx)
	if err != nil {
		return err
	}
	return printList(asJSON, []string{"BRANCH", "TABLES", "UNMERGED", "FROM", when, "USER"}, branches, func(b versions.BranchInfo) []string {
		at := cmp.Or(b.Deleted, b.Created)
		if at == nil {
			return []string{b.Name, fmt.Sprint(b.Tables), "", "", "", ""}
		}
		return []string{b.Name, fmt.Sprint(b.Tables), fmt.Sprint(b.Unmerged), b.From, at.String(), b.User}
	})
}
