package fusefs

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"lakefs-mount/internal/read/view"
)

// A guard is a text file with a Parquet file's name. It lies where a reader that is given too wide a path would
// otherwise add up several versions, or a history with holes. Readers fail on it and print its name, and copiers copy it.
//
// Those in at/ also stop t/*/*.parquet and t/**/*.parquet. Their names start as a row file's do, to stop part-*.parquet too.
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

var versionGuardFolders = []string{atFolder, "incremental", tagsFolder}

// inTable returns a path without its first name, which is the table's.
func inTable(name string) string {
	_, rest, _ := strings.Cut(name, "/")
	return rest
}

// statPath is fs.Stat with the names that the mount adds. They do not depend on the lake, so no failure can hide them.
func statPath(tree fs.FS, name string) (fs.FileInfo, error) {
	switch folder, base := path.Dir(inTable(name)), path.Base(name); {
	case isInFailedListing(name):
		return nil, &fs.PathError{Op: "stat", Path: name, Err: errListingFailed}
	case inTable(name) == vacuumedFolder,
		folder == vacuumedFolder && strings.HasPrefix(base, historyGuard),
		slices.Contains(versionGuardFolders, folder) && strings.HasPrefix(base, versionGuard) && path.Ext(base) == ".parquet":
		return guard(name), nil
	}
	return fs.Stat(tree, name)
}

// listPath is fs.ReadDir with the guards.
func listPath(tree fs.FS, name string) (entries []fuse.DirEntry, err error) {
	table, folder, _ := strings.Cut(name, "/")
	var head int
	switch folder {
	case vacuumedFolder:
		return partitionGuards(tree, table, historyGuard)
	case atFolder:
		return partitionGuards(tree, table, versionGuard)
	case changesFolder: // before the listing, which a commit in between then only makes longer
		if head, err = newestVersion(tree, table); err != nil {
			return nil, err
		}
	}
	children, err := fs.ReadDir(tree, name)
	for _, child := range children {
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

// guard is the fs.FileInfo of a guard, or of the folder of history guards. Its value is the path.
type guard string

func (g guard) Name() string     { return path.Base(string(g)) }
func (g guard) IsDir() bool      { return inTable(string(g)) == vacuumedFolder }
func (guard) Size() int64        { return int64(len(guardText)) }
func (guard) ModTime() time.Time { return time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) }

func (g guard) Mode() fs.FileMode {
	if g.IsDir() {
		return fs.ModeDir | 0o755
	}
	return 0o644
}

func (g guard) Sys() any {
	if g.IsDir() {
		return nil
	}
	return view.Document{Path: string(g), Text: []byte(guardText), Time: g.ModTime()}
}
