package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"lakefs-mount/fusefs"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/storage/backends"
	"lakefs-mount/versions"
)

// location is where an argument leads.
type location struct {
	dir    string // the lake's folder
	branch string // empty only for "LAKE@", which names no branch
	rest   string // TABLE/PATH, or "." for the branch itself
	// isWhole means that the branch is main because none was named.
	isWhole bool
}

// locate splits LAKE/REST or LAKE@BRANCH/REST. LAKE may be a mount point, and REST may start with .branches/BRANCH.
// The branch need not exist, so that a mistyped name is never taken for the folder of a new lake.
func locate(arg string) (at location, found bool) {
	path, err := filepath.Abs(arg)
	for dir, below := path, ""; err == nil && dir != below; dir, below = filepath.Dir(dir), dir {
		if at, found = locateBranch(dir); found {
			at.rest, err = filepath.Rel(dir, path)
			return at.enterBranch(), err == nil
		}
	}
	return locateFolder(arg)
}

// locateBranch splits an absolute path whose last element is LAKE@BRANCH. Either name may have an @ of its own.
func locateBranch(path string) (at location, found bool) {
	parent, name := filepath.Split(path)
	if !strings.Contains(name, "@") || mayBeFolder(path) {
		return at, false
	}
	for i := strings.LastIndex(name, "@"); i > 0; i = strings.LastIndex(name[:i], "@") { // LAKE/@NAME is a table
		if at, found = locateFolder(parent + name[:i]); found && at.rest == "." {
			at.branch, at.isWhole = name[i+1:], false
			return at, true
		}
	}
	return at, false
}

// mayBeFolder is also true for a link whose folder is missing, as on a disk that is not mounted.
func mayBeFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && !info.Mode().IsRegular()
}

// locateFolder is locate for a path in which no @ has a meaning.
func locateFolder(arg string) (at location, found bool) {
	at.branch, at.isWhole = versions.MainBranch, true
	if at.dir, at.rest, found = fusefs.Locate(arg); found {
		return at.enterBranch(), true
	}
	path, err := filepath.Abs(arg)
	for dir, below := path, ""; err == nil && dir != below; dir, below = filepath.Dir(dir), dir {
		if versions.IsLake(dir) {
			at.dir = dir
			at.rest, err = filepath.Rel(dir, path)
			return at.enterBranch(), err == nil
		}
	}
	return location{}, false
}

func (at location) enterBranch() location {
	if branch, rest := read.SplitBranch(at.rest); branch != "" {
		at.branch, at.rest, at.isWhole = branch, rest, false
	}
	return at
}

// isLake reports whether an argument names a lake or a branch, and nothing in it.
func isLake(arg string) bool {
	at, found := locate(arg)
	return found && at.rest == "."
}

// locateLake returns LAKE or LAKE@BRANCH. The lake need not exist.
func locateLake(arg string) (location, error) {
	at, found := locate(arg)
	switch {
	case strings.Contains(arg, "://"):
		return at, errLakeIsURL
	case !found:
		return newLakeAt(arg), nil
	case at.rest != ".":
		return at, fmt.Errorf("%s is not a lake, but a path in the lake %s; give the lake alone", arg, at.dir)
	}
	return at, nil
}

// newLakeAt returns the location of a lake that does not exist yet. Main is the only branch that it can be named by.
func newLakeAt(arg string) location {
	if dir, isMain := strings.CutSuffix(strings.TrimRight(arg, "/"), "@"+versions.MainBranch); isMain && !mayBeFolder(arg) && dir != "" && !strings.HasSuffix(dir, "/") {
		arg = dir
	}
	return location{dir: arg, branch: versions.MainBranch, rest: ".", isWhole: true}
}

// open opens the lake on the branch, which must exist. openDir is versions.Open or versions.OpenOrNew.
func (at location) open(openDir func(string) (*versions.Lake, error)) (*versions.Lake, error) {
	if at.branch == "" {
		return nil, at.errNoBranch()
	}
	lake, err := openDir(at.dir)
	if err != nil || at.isWhole {
		return lake, err
	}
	return lake.Branch(context.Background(), at.branch)
}

func (at location) errNoBranch() error {
	return usagef("%s@ names no branch; put a name after the @, or leave it out", at.dir)
}

// warnIfHidden tells the user that a branch's address leads to a folder, so that what is meant for the branch would go there.
func warnIfHidden(lakeArg string, lake *versions.Lake, branch string) {
	for _, dir := range []string{lakeArg, lake.Dir()} {
		if address := filepath.Clean(dir) + "@" + branch; mayBeFolder(address) {
			warn("%s is a folder, so it does not mean this branch; rename the folder, or write %s", address, filepath.Join(dir, read.BranchesFolder, branch))
			return
		}
	}
}

// checkHidesNoBranch refuses to make a folder that is named like a branch, since commands would then take the folder for it.
func checkHidesNoBranch(dest string) error {
	path, err := filepath.Abs(dest)
	for dir, below := path, ""; err == nil && dir != below && !backends.IsURL(dest); dir, below = filepath.Dir(dir), dir {
		if at, found := locateBranch(dir); found {
			if _, missing := at.open(versions.Open); missing == nil {
				return usagef("%s means the branch %s of %s, and a folder of that name would hide it; choose another name", dir, at.branch, at.dir)
			}
		}
	}
	return err
}
