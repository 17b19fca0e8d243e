package hudi

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"lakefs-mount/internal/base"
	"lakefs-mount/internal/external/tablefolder"
	"lakefs-mount/internal/storage"
)

// groupID names a file group: the files that hold the successive states of some keys.
type groupID struct{ dir, id string }

func (g groupID) compare(other groupID) int {
	return cmp.Or(cmp.Compare(g.dir, other.dir), cmp.Compare(g.id, other.id))
}

// dataFile is a base file or a log file, as parsed from its name.
type dataFile struct {
	path  string // relative to the table
	group groupID
	// begun is the instant that wrote the file. Before table version 8, a log file is named for its slice's instant instead, and has
	// blocks of many writes.
	begun   string
	isLog   bool
	version int    // of a log file
	token   string // Hudi's write token: the task, its stage and its attempt
}

var (
	baseName = base.LazyRegexp(`^([^._][^_]*)_([^_]+)_(\d+)\.(?:parquet|orc|hfile|lance)$`)
	logName  = base.LazyRegexp(`^\.([^._][^_]*)_(\d+)\.log\.(\d{1,9})(?:_(\d+-\d+-\d+))?$`)
)

func parseDataFile(name string) (_ dataFile, isData bool) {
	if parts := baseName().FindStringSubmatch(path.Base(name)); parts != nil {
		return dataFile{path: name, group: groupID{path.Dir(name), parts[1]}, begun: parts[3], token: parts[2]}, true
	} else if parts := logName().FindStringSubmatch(path.Base(name)); parts != nil {
		version, _ := strconv.Atoi(parts[3])
		return dataFile{name, groupID{path.Dir(name), parts[1]}, parts[2], true, version, parts[4]}, true
	}
	return dataFile{}, false
}

// compare orders the files of a group as Hudi applies them. Paths break a tie by their write tokens.
func (f dataFile) compare(other dataFile) int {
	return cmp.Or(cmp.Compare(f.begun, other.begun), cmp.Compare(f.version, other.version), cmp.Compare(f.path, other.path))
}

const (
	partitionMetadataFile = ".hoodie_partition_metadata"
	maxPartitionDepth     = 16
)

// lister is from tablefolder.Folder.Tree.
type lister = func(dir string) ([]storage.Entry, error)

// listFiles calls found for each data file in and under a folder. isInPartition means that Hudi takes the file's folder for a partition.
func listFiles(ctx context.Context, folder tablefolder.Folder, list lister, dir string, found func(f dataFile, isInPartition bool)) error {
	entries, err := list(dir)
	switch {
	case tablefolder.IsMissing(err): // a clean has just removed it
		return nil
	case err != nil || ctx.Err() != nil:
		return cmp.Or(err, ctx.Err())
	case strings.Count(dir, "/") >= maxPartitionDepth:
		return folder.Fault(dir, errors.New("folders are nested too deeply to be partitions"))
	case dir != "." && slices.ContainsFunc(entries, func(e storage.Entry) bool { return e.Name == MetaDir }): // another table
		return nil
	}
	isPartition := slices.ContainsFunc(entries, func(e storage.Entry) bool { return strings.HasPrefix(e.Name, partitionMetadataFile) })
	for _, entry := range entries {
		name := path.Join(dir, entry.Name)
		if file, isData := parseDataFile(name); isData {
			found(file, isPartition)
		} else if name != MetaDir && name != "lost+found" && isFolder(ctx, folder, name, entry) {
			if err := listFiles(ctx, folder, list, name, found); err != nil {
				return err
			}
		}
	}
	return nil
}

func isFolder(ctx context.Context, folder tablefolder.Folder, name string, entry storage.Entry) bool {
	if !entry.IsLink {
		return entry.IsFolder
	}
	info, err := folder.Stat(ctx, name)
	return err == nil && info.IsFolder
}
