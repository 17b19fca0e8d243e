package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"lakefs-mount/fusefs"
	"lakefs-mount/versions"
)

// locate splits LAKE/REST or MOUNTPOINT/REST. For a lake or a mount point itself, rest is ".".
func locate(arg string) (lakeDir, rest string, found bool) {
	if lakeDir, rest, found = fusefs.Locate(arg); found {
		return lakeDir, rest, true
	}
	path, err := filepath.Abs(arg)
	for dir, below := path, ""; err == nil && dir != below; dir, below = filepath.Dir(dir), dir {
		if versions.IsLake(dir) {
			rest, err = filepath.Rel(dir, path)
			return dir, rest, err == nil
		}
	}
	return "", "", false
}

// errLakeIsURL does not quote the URL, which may hold a password.
var errLakeIsURL = usagef("a lake goes by a local folder, not a URL; give a folder to its servers with: lakefs-mount init LAKE --meta URL --data URL")

// lakeFolder returns LAKE, or the lake that is mounted at MOUNTPOINT.
func lakeFolder(arg string) (string, error) {
	lakeDir, rest, found := locate(arg)
	switch {
	case strings.Contains(arg, "://"):
		return "", errLakeIsURL
	case !found:
		return arg, nil
	case rest != ".":
		return "", fmt.Errorf("%s is not a lake, but a path in the lake %s; give the lake alone", arg, lakeDir)
	}
	return lakeDir, nil
}

func openLake(arg string) (*versions.Lake, error) {
	lakeDir, err := lakeFolder(arg)
	if err != nil {
		return nil, err
	}
	return versions.Open(lakeDir)
}

// openPath opens the lake of LAKE/TABLE/PATH, and returns TABLE/PATH.
func openPath(arg string) (*versions.Lake, string, error) {
	lakeDir, rest, found := locate(arg)
	switch {
	case !found:
		return nil, "", fmt.Errorf("%s is not in a lake or a mount; a table is LAKE/TABLE, and \"lakefs-mount create\" makes one", arg)
	case strings.HasSuffix(strings.TrimRight(arg, "/"), "changes/.."), strings.HasSuffix(strings.TrimRight(arg, "/"), "incremental/.."):
		return nil, "", usagef("%s has a range with no ends; give at least one, as in 3.. or ..7", arg)
	case rest == ".":
		return nil, "", usagef("%s is a lake, not a table; add a table's name, as in %s", arg, filepath.Join(arg, "TABLE"))
	}
	lake, err := versions.Open(lakeDir)
	return lake, rest, err
}

// openName opens the lake of LAKE/TABLE, and returns TABLE.
func openName(arg string) (*versions.Lake, string, error) {
	lake, name, err := openPath(arg)
	if table, path, isPath := strings.Cut(name, "/"); isPath && err == nil {
		return nil, "", usagef("this command takes a table, not a path in it; leave out %q after %q", "/"+path, table)
	}
	return lake, name, err
}

// openLakeOrTable opens LAKE or LAKE/TABLE. For LAKE alone, the name is empty.
func openLakeOrTable(arg string) (*versions.Lake, string, error) {
	if _, rest, found := locate(arg); found && rest != "." {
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
