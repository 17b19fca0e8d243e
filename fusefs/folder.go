package fusefs

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"syscall"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/zeebo/xxh3"

	"lakefs-mount/fusefs/internal/inbox"
	"lakefs-mount/internal/lake"
	"lakefs-mount/internal/read"
	"lakefs-mount/meta/lease"
)

// folder is the node of a folder outside write/. Every use resolves its path again, so the kernel may cache the
// node even after the folder has gone.
type folder struct {
	node
	path string
}

var (
	_ gofuse.NodeLookuper       = (*folder)(nil)
	_ gofuse.NodeGetattrer      = (*folder)(nil)
	_ gofuse.NodeAccesser       = (*folder)(nil)
	_ gofuse.NodeFsyncer        = (*folder)(nil)
	_ gofuse.NodeOpendirHandler = (*folder)(nil)
)

// inodeNumber turns a hash into an inode number that is positive as a signed integer and differs from the root's.
func inodeNumber(hash uint64) uint64 { return hash>>1 | 2 }

func folderIdentity(path string) gofuse.StableAttr {
	return gofuse.StableAttr{Mode: fuse.S_IFDIR, Ino: inodeNumber(xxh3.HashString(path))}
}

func (f *folder) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*gofuse.Inode, syscall.Errno) {
	childPath := path.Join(f.path, name)
	if f.isTable() && name == inbox.Name {
		return f.lookUpInbox(ctx, childPath, out)
	}
	info, err := inTree(ctx, f.mount, statPath, childPath)
	if err = cmp.Or(err, f.refuseAfterMissedCommit(ctx, childPath)); err != nil {
		return f.lookUpFailed(ctx, childPath, err, out)
	}
	if info.Content == nil {
		f.mount.fill(&out.Attr, info)
		out.SetEntryTimeout(cacheTime)
		return f.newFolder(ctx, childPath), 0
	}
	return f.newFile(ctx, name, info, out), 0
}

// newFile returns the node of a file. Every version that has its content shares the inode, and so its cached pages. An
// inode has only one name, in one table, since an open must find the path that the kernel has cached from the inode alone.
func (f *folder) newFile(ctx context.Context, name string, info pathInfo, out *fuse.EntryOut) *gofuse.Inode {
	f.mount.fill(&out.Attr, info)
	out.SetAttrTimeout(cacheTime)
	if _, isLeased := info.Content.(read.LeasedContent); isLeased && f.isLatest() {
		out.SetEntryTimeout(cacheTime) // cached_names.go says why that is safe
	}
	table, _ := splitTable(f.path)
	number := inodeNumber(xxh3.HashStringSeed(table+"/"+name, info.Content.ID()))
	identity := f.mount.generations.identify(gofuse.StableAttr{Mode: fuse.S_IFREG, Ino: number})
	return f.NewInode(ctx, &file{node: node{mount: f.mount}, content: info.Content, attr: out.Attr}, identity)
}

func (f *folder) newFolder(ctx context.Context, path string) *gofuse.Inode {
	return f.NewInode(ctx, &folder{node: node{mount: f.mount}, path: path}, folderIdentity(path))
}

func (f *folder) Getattr(ctx context.Context, _ gofuse.FileHandle, out *fuse.AttrOut) syscall.Errno {
	switch info, err := inTree(ctx, f.mount, statPath, f.path); {
	case err == nil:
		f.mount.fill(&out.Attr, info)
	case errors.Is(err, fs.ErrNotExist) && !f.mount.isListedCommit(ctx, f.path):
		return syscall.ENOENT
	default:
		f.mount.describeUnreadable(&out.Attr, true)
	}
	return 0
}

func (f *folder) Access(ctx context.Context, mask uint32) syscall.Errno {
	if errno := f.Getattr(ctx, nil, new(fuse.AttrOut)); errno != 0 {
		return errno
	}
	return f.node.Access(ctx, mask)
}

func (f *folder) OpendirHandle(ctx context.Context, _ uint32) (gofuse.FileHandle, uint32, syscall.Errno) {
	info, err := inTree(ctx, f.mount, statPath, f.path)
	if errors.Is(err, fs.ErrNotExist) && !f.mount.isListedCommit(ctx, f.path) {
		return nil, 0, syscall.ENOENT
	}
	if err == nil {
		// The check cannot be left to the listing, where the C library takes ENOENT for the end of an empty folder.
		if info.Check != nil {
			err = info.Check(context.WithoutCancel(ctx))
		}
		if errors.Is(err, fs.ErrNotExist) && !f.mount.listers.wasShown(ctx, f.path) {
			return nil, 0, syscall.ENOENT
		}
	}
	if err != nil {
		return &listing{read: func(ctx context.Context) ([]fuse.DirEntry, syscall.Errno) { return f.failedListing(ctx, err) }}, 0, 0
	}
	names := &namesToCache{folder: f}
	return &listing{read: names.list, names: names}, 0, 0
}

func (f *folder) list(ctx context.Context, visit func(fs.DirEntry)) ([]fuse.DirEntry, syscall.Errno) {
	listers := &f.mount.listers
	leases := func() *lease.Timed { return &listers.of(ctx).leases }
	list := func(tree fs.FS, name string) ([]fuse.DirEntry, error) { return listPath(tree, name, visit) }
	entries, err := inTree(lease.WithLister(ctx, leases), f.mount, list, f.path)
	if err != nil {
		return f.failedListing(ctx, err)
	}
	if f.isTable() {
		entries = append(entries, fuse.DirEntry{Name: inbox.Name, Mode: fuse.S_IFDIR})
	}
	listers.noteListed(f.path)
	if f.isTable() || inTable(f.path) == changesFolder {
		listers.noteShown(ctx, f.path, entries)
	} else if isInChanges(f.path) {
		listers.noteOutcome(ctx, f.path, false)
	}
	return entries, 0
}

func (*folder) Fsync(context.Context, gofuse.FileHandle, uint32) syscall.Errno { return 0 }

func (f *folder) isTable() bool { return onBranch(f.path) != "." && inTable(f.path) == "" }

func (f *folder) isLatest() bool { return inTable(f.path) == lake.Latest }

func (f *folder) lookUpInbox(ctx context.Context, inboxPath string, out *fuse.EntryOut) (*gofuse.Inode, syscall.Errno) {
	child := &inboxFolder{inboxNode{node: node{mount: f.mount}, table: f.path, path: "."}}
	var attr fuse.AttrOut
	if errno := child.Getattr(ctx, nil, &attr); errno != 0 {
		return nil, errno
	}
	out.Attr = attr.Attr
	out.SetEntryTimeout(cacheTime)
	return f.NewInode(ctx, child, folderIdentity(inboxPath)), 0
}

// listing is an open folder. It takes a snapshot of the entries at its first read, and a new snapshot only when it is rewound.
type listing struct {
	read    func(context.Context) ([]fuse.DirEntry, syscall.Errno)
	names   *namesToCache // may be nil
	entries []fuse.DirEntry
	next    uint64
	end     syscall.Errno // returned after the last entry, if the listing failed
}

var (
	_ gofuse.FileReaddirenter = (*listing)(nil)
	_ gofuse.FileLookuper     = (*listing)(nil)
	_ gofuse.FileSeekdirer    = (*listing)(nil)
)

func (l *listing) Readdirent(ctx context.Context) (*fuse.DirEntry, syscall.Errno) {
	if l.entries == nil {
		children, errno := l.read(ctx)
		if l.end = errno; errno != 0 && len(children) == 0 {
			return nil, errno
		}
		l.entries = append([]fuse.DirEntry{{Name: ".", Mode: fuse.S_IFDIR}, {Name: "..", Mode: fuse.S_IFDIR}}, children...)
	}
	if l.next >= uint64(len(l.entries)) {
		return nil, l.end
	}
	entry := l.entries[l.next]
	l.next++
	entry.Off = l.next
	return &entry, 0
}

// Lookup gives the attributes that go with a listed name. After an error, the name is listed without them.
func (l *listing) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*gofuse.Inode, syscall.Errno) {
	if l.names != nil && l.names.unknown[name] != nil {
		if info := l.names.unknown[name].ListedInfo(ctx); info != nil {
			return l.names.folder.newFile(ctx, name, pathInfoOf(info), out), 0
		}
	}
	return nil, syscall.ENODATA
}

func (l *listing) Seekdir(_ context.Context, offset uint64) syscall.Errno {
	if l.next = offset; offset == 0 {
		l.entries = nil
	}
	return 0
}
