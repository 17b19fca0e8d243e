package fusefs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"
	"time"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// Readers silently skip what they cannot stat or list, and polars and tar skip empty files, but all of them report
// a file that does not open. So every failure on the way to some rows is put off until a file is opened. A missing
// row file is recognised by its name alone, which needs no state and so outlasts a restart of the mount.
//
// Some readers still get too few rows without an error: os.walk without onerror; a walk over changes/ that has
// opened its last file before a later folder fails; a pattern for a partition that the newest version lacks, which
// no guard matches; and a pattern over tables, tags or versions, one of which is removed meanwhile.

// A listing that fails shows these two names before its error. The file never opens, and the folder's own listing fails too.
const failedFile, failedFolder = "listing-failed.parquet", "listing-failed.d"

var (
	errListingFailed = errors.New("its folder could not be listed")
	errMissedCommit  = errors.New("is refused to a process that could not list another commit's folder; list changes/ again, or read a range")
	errGone          = errors.New("is gone: it has been purged or vacuumed, or its table, tag or branch deleted or renamed; list the folder again")
)

// isInFailedListing reports whether a path leads through a name that only a failed listing has.
func isInFailedListing(name string) bool {
	name = onBranch(name)
	return strings.HasSuffix(name, "/"+failedFile) || strings.Contains(name+"/", "/"+failedFolder+"/")
}

// failedListing returns the error of a listing, and entries to show before it for the sake of glob patterns, which ignore the error.
func (f *folder) failedListing(ctx context.Context, err error) (entries []fuse.DirEntry, _ syscall.Errno) {
	const deepestRowFolder = 2 // slashes, as in t/changes/3
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s %w", f.path, errGone)
	}
	if isInChanges(f.path) {
		f.mount.listers.noteOutcome(ctx, f.path, true)
	}
	name := onBranch(f.path)
	if name != "." {
		entries = append(entries, fuse.DirEntry{Name: failedFile, Mode: fuse.S_IFREG})
	}
	if name != "." && strings.Count(name, "/") < deepestRowFolder {
		entries = append(entries, fuse.DirEntry{Name: failedFolder, Mode: fuse.S_IFDIR})
	}
	return entries, f.mount.errno(err)
}

// lookUpFailed answers the lookup of a path that could not be found, or whose size could not be computed.
func (f *folder) lookUpFailed(ctx context.Context, name string, err error, out *fuse.EntryOut) (*gofuse.Inode, syscall.Errno) {
	m, isAbsent := f.mount, errors.Is(err, fs.ErrNotExist)
	switch {
	case isRowFile(name): // any mount may have listed this name, at any time, so it is never just absent
		if isAbsent {
			err = fmt.Errorf("%s %w", name, errGone)
		}
		m.describeUnreadable(&out.Attr, false)
		// The kernel does not cache the name, so its next use tries again.
		return f.NewInode(ctx, &file{node: node{mount: m}, attr: out.Attr, failure: err}, gofuse.StableAttr{Mode: fuse.S_IFREG}), 0
	case isAbsent && !m.listers.wasListed(name) && !m.isListedCommit(ctx, name):
		return nil, syscall.ENOENT
	case !isAbsent && isDocument(name):
		return nil, m.errno(err)
	}
	// A folder that has gone must still lead to the files that it listed. Getattr reports that the folder itself is missing.
	m.describeUnreadable(&out.Attr, true)
	return f.newFolder(ctx, name), 0
}

// isRowFile reports whether a path has the form of a row file's path. The file need not exist.
func isRowFile(name string) bool {
	name = onBranch(name)
	isServedName, _ := path.Match("part-*.parquet", path.Base(name))
	return isServedName && strings.Count(name, "/") > 1 || strings.HasSuffix(name, "/"+failedFile)
}

// isDocument reports whether a path names one of a table's files that hold no rows, such as table.json.
func isDocument(name string) bool {
	name = inTable(name)
	return name == versionFile || name == "table.json" || path.Dir(name) == "commits"
}

// isListedCommit reports whether a path is changes/N, and the request's process has seen it in a listing. If that folder is removed,
// it must fail for this process rather than vanish, or a pattern would return a history with holes. For other processes it is absent.
func (m *filesystem) isListedCommit(ctx context.Context, name string) bool {
	return isInChanges(name) && m.listers.wasShown(ctx, name)
}

func isInChanges(name string) bool { return path.Dir(inTable(name)) == changesFolder }

// refuseAfterMissedCommit fails for a file of changes/N if its reader has been unable to list another commit's folder.
// os.walk and patterns for one partition ignore both that error and failedFile.
func (f *folder) refuseAfterMissedCommit(ctx context.Context, name string) error {
	if isInChanges(f.path) && isRowFile(name) && f.mount.listers.hasMissedSibling(ctx, f.path) {
		return fmt.Errorf("%s %w", name, errMissedCommit)
	}
	return nil
}

// describeUnreadable gives a size of 1, since readers skip empty files.
func (m *filesystem) describeUnreadable(out *fuse.Attr, isDir bool) {
	m.describe(out, isDir, 1, time.Unix(0, 0))
}
