package fusefs

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"syscall"
	"time"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/zeebo/xxh3"

	"lakefs-mount/internal/inbox"
	"lakefs-mount/internal/remote"
	"lakefs-mount/internal/view"
)

// folder is a path in the tree. It keeps no state and every use of it resolves the
// path again, so the kernel may remember it even after the folder has gone.
type folder struct {
	node
	path string
}

var (
	_ gofuse.NodeLookuper       = (*folder)(nil)
	_ gofuse.NodeGetattrer      = (*folder)(nil)
	_ gofuse.NodeFsyncer        = (*folder)(nil)
	_ gofuse.NodeOpendirHandler = (*folder)(nil)
)

// inodeNumber keeps a hash positive, and clear of the root's number.
func inodeNumber(hash uint64) uint64 { return hash>>1 | 2 }

func folderIdentity(path string) gofuse.StableAttr {
	return gofuse.StableAttr{Mode: fuse.S_IFDIR, Ino: inodeNumber(xxh3.HashString(path))}
}

func (f *folder) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*gofuse.Inode, syscall.Errno) {
	childPath := path.Join(f.path, name)
	if f.isTable() && name == inbox.Name {
		return f.lookUpInbox(ctx, childPath, out)
	}
	if name == failedListing && f.path != "." {
		return f.newUnreadable(ctx, syscall.EIO, out), 0
	}
	info, err := inTree(ctx, f.mount, fs.Stat, childPath)
	switch errno := f.mount.errno(err); {
	case mayBeFolder(name, err):
		f.mount.describe(&out.Attr, true, 0, time.Unix(0, 0))
		return f.newFolder(ctx, childPath), 0
	case errno == syscall.ENOENT || errno != 0 && path.Ext(name) != ".parquet":
		return nil, errno
	case errno != 0:
		return f.newUnreadable(ctx, errno, out), 0
	}
	f.mount.fill(&out.Attr, info)
	content, isFile := info.Sys().(view.Content)
	if !isFile {
		out.SetEntryTimeout(cacheTime)
		return f.newFolder(ctx, childPath), 0
	}
	// Every version that has this content shares the inode, and so its cached pages.
	out.SetAttrTimeout(cacheTime)
	identity := f.mount.generations.identify(gofuse.StableAttr{Mode: fuse.S_IFREG, Ino: inodeNumber(content.ID())})
	return f.NewInode(ctx, &file{node: node{mount: f.mount}, content: content, attr: out.Attr}, identity), 0
}

func (f *folder) newFolder(ctx context.Context, path string) *gofuse.Inode {
	return f.NewInode(ctx, &folder{node: node{mount: f.mount}, path: path}, folderIdentity(path))
}

func (f *folder) Getattr(ctx context.Context, _ gofuse.FileHandle, out *fuse.AttrOut) syscall.Errno {
	info, err := inTree(ctx, f.mount, fs.Stat, f.path)
	if err == nil {
		f.mount.fill(&out.Attr, info)
	} else if remote.IsOfTheWay(err) {
		f.mount.describe(&out.Attr, true, 0, time.Unix(0, 0))
		return 0
	}
	return f.mount.errno(err)
}

func (f *folder) OpendirHandle(ctx context.Context, _ uint32) (gofuse.FileHandle, uint32, syscall.Errno) {
	info, err := inTree(ctx, f.mount, fs.Stat, f.path)
	if err == nil {
		// This cannot wait for the listing, where the C library takes ENOENT for the end of an empty folder.
		if check, has := info.Sys().(func(context.Context) error); has {
			err = check(context.WithoutCancel(ctx))
		}
	}
	if remote.IsOfTheWay(err) {
		return &listing{read: func(context.Context) ([]fuse.DirEntry, syscall.Errno) { return f.listed(nil, err) }}, 0, 0
	}
	return &listing{read: f.list}, 0, f.mount.errno(err)
}

func (f *folder) list(ctx context.Context) ([]fuse.DirEntry, syscall.Errno) {
	return f.listed(inTree(ctx, f.mount, fs.ReadDir, f.path))
}

func (f *folder) listed(children []fs.DirEntry, err error) (entries []fuse.DirEntry, _ syscall.Errno) {
	switch {
	case errors.Is(err, fs.ErrNotExist): // it has gone since it was opened, and must not pass for empty
		return nil, syscall.ESTALE
	case remote.IsOfTheWay(err) && f.path != ".":
		return []fuse.DirEntry{{Name: failedListing, Mode: fuse.S_IFREG}}, f.mount.errno(err)
	case err != nil:
		return nil, f.mount.errno(err)
	}
	for _, child := range children {
		entries = append(entries, fuse.DirEntry{Name: child.Name(), Mode: fileType(child.IsDir())})
	}
	if f.isTable() {
		entries = append(entries, fuse.DirEntry{Name: inbox.Name, Mode: fuse.S_IFDIR})
	}
	return entries, 0
}

func (*folder) Fsync(context.Context, gofuse.FileHandle, uint32) syscall.Errno { return 0 }

func (f *folder) isTable() bool { return f.path != "." && path.Dir(f.path) == "." }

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
