package main

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lakefs-mount/versions"
)

// errLakeIsURL does not quote the URL, which may hold a password.
var errLakeIsURL = usagef("a lake goes by a local folder, not a URL; give a folder to its servers with: lakefs-mount init LAKE --meta URL --data URL")

// openLake opens LAKE or LAKE@BRANCH.
func openLake(arg string) (*versions.Lake, error) { return openLakeWith(versions.Open, arg) }

func openLakeWith(openDir func(string) (*versions.Lake, error), arg string) (*versions.Lake, error) {
	at, err := locateLake(arg)
	if err != nil {
		return nil, err
	}
	return at.open(openDir)
}

// openPath opens the lake of LAKE/TABLE/PATH, and returns TABLE/PATH.
func openPath(arg string) (*versions.Lake, string, error) {
	at, found := locate(arg)
	switch {
	case !found:
		return nil, "", fmt.Errorf("%s is not in a lake or a mount; a table is LAKE/TABLE, and \"lakefs-mount create\" makes one", arg)
	case path.Base(arg) == ".." && slices.Contains([]string{"changes", "diff", "incremental"}, path.Base(strings.TrimSuffix(strings.TrimRight(arg, "/"), ".."))):
		return nil, "", usagef("%s has a range with no ends; give at least one, as in 3.. or ..7", arg)
	case at.rest == ".":
		return nil, "", usagef("%s is a lake, not a table; add a table's name, as in %s", arg, filepath.Join(arg, "TABLE"))
	}
	lake, err := at.open(versions.Open)
	return lake, at.rest, err
}

// openName opens the lake of LAKE/TABLE, and returns TABLE.
func openName(arg string) (*versions.Lake, string, error) {
	lake, name, err := openPath(arg)
	if table, rest, isPath := strings.Cut(name, "/"); isPath && err == nil {
		return nil, "", usagef("this command takes a table, not a path in it; leave out %q after %q", "/"+rest, table)
	}
	return lake, name, err
}

// openLakeOrTable opens LAKE or LAKE/TABLE. For LAKE alone, the name is empty.
func openLakeOrTable(arg string) (*versions.Lake, string, error) {
	if at, found := locate(arg); found && at.rest != "." {
		return openName(arg)
	}
	lake, err := openLake(arg)
	return lake, "", err
}

func openTable(ctx context.Context, arg string) (*versions.Table, error) {
	lake, name, err := openName(arg)
	if err != nil {
		return nil, err
	}
	return lake.Table(ctx, name)
}
