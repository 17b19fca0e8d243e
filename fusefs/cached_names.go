package fusefs

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"syscall"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/internal/read/view"
)

// The kernel caches the names of a native table's row files in latest/, since DuckDB stats every name in a folder twice to match
// a pattern. No commit takes such a name away or changes its content. A vacuum, a purge, a drop or a rename may, so each open
// resolves the path again. Names in other folders are not cached, so that an open can tell which folder is being read.

// namesToCache holds the names in a listing of latest/ that the kernel does not know yet. The listing gives their
// attributes too, which saves a request for each.
type namesToCache struct {
	folder  *folder
	unknown map[string]read.ListedEntry
}

func (n *namesToCache) list(ctx context.Context) ([]fuse.DirEntry, syscall.Errno) {
	n.unknown = map[string]read.ListedEntry{}
	isLatest := n.folder.isLatest()
	return n.folder.list(ctx, func(child fs.DirEntry) {
		if isLatest && n.folder.GetChild(child.Name()) == nil {
			n.unknown[child.Name()] = child.(read.ListedEntry)
		}
	})
}

var errStaleName = errors.New("the kernel has cached a name that is gone")

// leaseFolder leases the folder through which the file is being opened, and returns the content to open. A lookup takes no lease,
// since find and du look everything up. Versions share the node and an open names no path. But the kernel has either just
// looked the name up, and so the folder is the node's newest parent, or it has the name cached in latest/.
func (f *file) leaseFolder(ctx context.Context) (view.Content, error) {
	leased, isLeased := f.content.(read.LeasedContent)
	if !isLeased {
		return f.content, f.failure
	}
	name, latest := f.cachedIn()
	_, newest := f.Parent()
	var content view.Content
	for _, parent := range slices.Compact([]*gofuse.Inode{latest, newest}) {
		if parent == nil {
			continue
		}
		found, err := leased.LeaseAt(ctx, path.Join(parent.Operations().(*folder).path, name))
		if err == nil {
			content = found
		} else if !errors.Is(err, lake.ErrNotFound) {
			return nil, err
		}
	}
	if content == nil {
		return nil, errStaleName
	}
	return content, nil
}

// cachedIn returns the file's name, and its table's latest/ if the kernel may have the name cached there.
func (f *file) cachedIn() (name string, latest *gofuse.Inode) {
	name, table := f.Parent()
	for table != nil && !table.Operations().(*folder).isTable() {
		_, table = table.Parent()
	}
	if table != nil {
		if latest = table.GetChild(lake.Latest); latest != nil && latest.GetChild(name) == f.EmbeddedInode() {
			return name, latest
		}
	}
	return name, nil
}
