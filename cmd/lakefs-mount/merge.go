package main

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"lakefs-mount/internal/branch/merge"
	"lakefs-mount/internal/branch/merge/threeway"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/sql"
	"lakefs-mount/internal/write"
	"lakefs-mount/meta"
	"lakefs-mount/versions"
)

func mergeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "merge LAKE@BRANCH", Args: cobra.ExactArgs(1)}
	w, flags := addLakeWriteFlags(cmd), cmd.Flags()
	cmd.ValidArgsFunction = completeFolders
	into := flags.String("into", versions.MainBranch, "merge into this `BRANCH`")
	_ = cmd.RegisterFlagCompletionFunc("into", completeBranchOfLake)
	prefer := flags.String("prefer", "", "let this `SIDE` win each conflict: source or target")
	choices := []string{string(threeway.Source), string(threeway.Target)}
	completeFlag(cmd, "prefer", choices)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if flags.Changed("prefer") && !slices.Contains(choices, *prefer) {
			return usagef("--prefer takes source or target, not %q", *prefer)
		} else if *into == "" { // probably an unset shell variable
			return usagef("--into is empty; give a branch, or leave it out to merge into main")
		}
		return w.parse(cmd)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		source, err := locateLake(args[0])
		if err != nil {
			return err
		}
		// The source is not opened, as a repeat must work after it has been deleted.
		target, err := location{dir: source.dir, branch: *into}.open(versions.Open)
		switch {
		case err != nil:
			return err
		case strings.EqualFold(source.branch, *into):
			return usagef("%s cannot be merged into itself; name the other branch, as in %s@BRANCH or --into BRANCH", source.branch, source.dir)
		case source.branch == "":
			return source.errNoBranch()
		}
		tree := read.TreeOf(target)
		op := merge.Merge{Source: source.branch, Prefer: threeway.Preference(*prefer), Predicate: sql.StoredPredicate(tree)}
		var all conflictSpool
		defer all.close()
		if w.asJSON {
			op.Conflict = all.add
		}
		bar := w.watch("merge " + args[0])
		result, err := op.Run(cmd.Context(), tree.Lake, write.Options(w.options))
		bar.clear()
		signal.Ignore(syscall.SIGPIPE) // the exit status must tell what the merge did
		if conflicts, has := errors.AsType[*versions.ConflictError](err); has {
			return reportConflicts(result, conflicts, &all, *prefer != "")
		} else if err != nil {
			return err
		}
		if !flags.Changed("into") && !result.Repeated {
			noticeParent(cmd.Context(), tree.On(source.branch))
		}
		if err := reportMerge(result, *prefer, w.asJSON); err != nil {
			warn("the merge succeeded, but its result could not be printed: %v", err)
		}
		return nil
	}
	return cmd
}

// noticeParent tells the user who may have expected a branch to go back to the one that it was made from.
func noticeParent(ctx context.Context, source meta.Viewer) {
	if b, _ := meta.Query(ctx, source, (*meta.Tx).Branch); !meta.IsMain(b.From) {
		warn("%s was made from %s, so main also takes what it has from there; to merge it into %[2]s, give --into", b.Name, b.From)
	}
}

func reportMerge(result versions.MergeResult, prefer string, asJSON bool) error {
	switch {
	case result.Repeated:
		warn("transaction %q was done before, so nothing was changed", result.TxnID)
	case result.Resolved > 0:
		warn("the %s won %s", prefer, english.Plural(int(result.Resolved), "conflict", ""))
	}
	summary := fmt.Sprintf("%s is merged into %s", result.Source, result.Target)
	if result.Unchanged {
		summary += ", and changes no table"
	}
	return printResult(asJSON, struct {
		versions.MergeResult
		Conflicts []versions.Conflict `json:"conflicts"`
	}{result, []versions.Conflict{}}, lakeLines(result.LakeResult, summary)...)
}
