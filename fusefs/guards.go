package fusefs

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
)

// A guard is a text file with a Parquet file's name. It lies where a reader that is given too wide a path would otherwise
// add up several versions, or read a history with holes. Readers fail on a guard and print its name, while programs that
// copy a tree still succeed. Only the mount has guards: show, export and Lake.FS simply refuse a path that holds no rows.
//
// The guards in at/ also stop t/*/*.parquet and t/**/*.parquet. Guard names start like those of row files, to stop part-*.parquet too.
const (
	versionGuard = "part-read-one-version-such-as-latest"
	historyGuard = "part-read-a-range-of-kept-commits"
	guardText    = `This is not a Parquet file. It stops a reader whose path takes in several versions of the table,
or its changes after some have been vacuumed, since that would give wrong rows.
Read one folder instead, such as latest, v3, tags/NAME, at/2026-03-01 or changes/3..7.
`
)

// Paths in a table's folder.
const (
	versionFile    = "version"
	atFolder       = "at"
	tagsFolder     = "tags"
	changesFolder  = "changes"
	vacuumedFolder = "changes/vacuumed"
)

var versionGuardFolders = []string{atFolder, "diff", "incremental", tagsFolder}

// onBranch strips .branches/NAME from the start of a path, since every branch has the rules of the mount's top. So has .branches itself.
func onBranch(name string) string {
	if name == read.BranchesFolder {
		return "."
	}
	_, rest := read.SplitBranch(name)
	return rest
}

// splitTable returns the path of a table's folder, and the rest of a path in it.
func splitTable(name string) (table, rest string) {
	if _, rest, isInside := strings.Cut(onBranch(name), "/"); isInside {
		return strings.TrimSuffix(name, "/"+rest), rest
	}
	return name, ""
}

// inTable strips the table's folder from the start of a path.
func inTable(name string) string {
	_, rest := splitTable(name)
	return rest
}

// pathInfo describes a file or folder outside write/.
type pathInfo struct {
	read.Details
	size     int64
	modified time.Time
}

// statPath is fs.Stat plus the names that the mount adds. Those names do not depend on the lake, so no failure can hide them.
func statPath(tree fs.FS, name string) (pathInfo, error) {
	guard := pathInfo{size: int64(len(guardText)), modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
	switch folder, base := path.Dir(inTable(name)), path.Base(name); {
	case isInFailedListing(name):
		return pathInfo{}, &fs.PathError{Op: "stat", Path: name, Err: errListingFailed}
	case inTable(name) == vacuumedFolder:
		return guard, nil
	case folder == vacuumedFolder && strings.HasPrefix(base, historyGuard),
		slices.Contains(versionGuardFolders, folder) && strings.HasPrefix(base, versionGuard) && path.Ext(base) == ".parquet":
		guard.Content = view.Document{Path: name, Text: []byte(guardText), Time: guard.modified}
		return guard, nil
	}
	info, err := fs.Stat(tree, name)
	if err != nil {
		return pathInfo{}, err
	}
	return pathInfoOf(info), nil
}

func pathInfoOf(info fs.FileInfo) pathInfo {
	return pathInfo{info.Sys().(read.Details), info.Size(), info.ModTime()}
}

// listPath is fs.ReadDir plus the guards. It also shows visit each entry that is not a guard.
func listPath(tree fs.FS, name string, visit func(fs.DirEntry)) (entries []fuse.DirEntry, err error) {
	table, folder := splitTable(name)
	var head int
	switch folder {
	case vacuumedFolder:
		return partitionGuards(tree, table, historyGuard)
	case atFolder:
		return partitionGuards(tree, table, versionGuard)
	case changesFolder: // read the head first, so that a commit in between can only lengthen the listing
		if head, err = newestVersion(tree, table); err != nil {
			return nil, err
		}
	}
	children, err := fs.ReadDir(tree, name)
	for _, child := range children {
		visit(child)
		entries = append(entries, fuse.DirEntry{Name: child.Name(), Mode: fileType(child.IsDir())})
	}
	switch {
	case folder == changesFolder && !hasEveryCommit(entries, head):
		entries = append(entries, fuse.DirEntry{Name: path.Base(vacuumedFolder), Mode: fuse.S_IFDIR})
	case folder == tagsFolder && len(entries) < 2: // no versions to mix
	case slices.Contains(versionGuardFolders, folder):
		entries = append(entries, fuse.DirEntry{Name: versionGuard + ".parquet", Mode: fuse.S_IFREG})
	}
	return entries, err
}

func newestVersion(tree fs.FS, table string) (int, error) {
	text, err := fs.ReadFile(tree, path.Join(table, versionFile))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

// hasEveryCommit reports whether a listing of changes/ runs from 0 to at least head, with no hole.
func hasEveryCommit(entries []fuse.DirEntry, head int) bool {
	for _, entry := range entries {
		commit, _ := strconv.Atoi(entry.Name)
		head = max(head, commit)
	}
	return len(entries) == head+1
}

// partitionGuards returns a guard for each partition of the newest version, so that a pattern for one partition meets a guard too.
func partitionGuards(tree fs.FS, table, start string) (entries []fuse.DirEntry, err error) {
	files, err := fs.ReadDir(tree, path.Join(table, "latest"))
	isListed := map[string]bool{}
	for _, file := range files {
		name := start + ".parquet"
		words := strings.Split(file.Name(), ".") // part-<seq>, the labels, the hash, parquet
		if labels := words[1 : len(words)-2]; len(labels) > 0 {
			name = start + "." + strings.Join(labels, ".") + ".guard.parquet"
		}
		if !isListed[name] {
			entries, isListed[name] = append(entries, fuse.DirEntry{Name: name, Mode: fuse.S_IFREG}), true
		}
	}
	return entries, err
}
