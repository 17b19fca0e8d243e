package fusefs

import (
	"context"
	"syscall"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"lakefs-mount/fusefs/internal/inbox"
)

// inboxFolder is write/, or a folder in it.
type inboxFolder struct{ inboxNode }

var (
	_ gofuse.NodeLookuper       = (*inboxFolder)(nil)
	_ gofuse.NodeOpendirHandler = (*inboxFolder)(nil)
	_ gofuse.NodeFsyncer        = (*inboxFolder)(nil)
	_ gofuse.NodeCreater        = (*inboxFolder)(nil)
	_ gofuse.NodeMkdirer        = (*inboxFolder)(nil)
	_ gofuse.NodeUnlinker       = (*inboxFolder)(nil)
	_ gofuse.NodeRmdirer        = (*inboxFolder)(nil)
	_ gofuse.NodeRenamer        = (*inboxFolder)(nil)
	_ gofuse.NodeMknoder        = (*inboxFolder)(nil)
	_ gofuse.NodeLinker         = (*inboxFolder)(nil)
	_ gofuse.NodeSymlinker      = (*inboxFolder)(nil)
)

func (f *inboxFolder) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (*gofuse.Inode, syscall.Errno) {
	place, errno := f.placeToSee(ctx, name)
	if errno != 0 {
		return nil, errno
	}
	known := f.child(name)
	entry, err := f.mount.statInbox(ctx, place, known)
	if err != nil {
		f.RmChild(name)
		return nil, f.mount.inboxErrno(err)
	}
	f.fill(&out.Attr, entry)
	// A name that commits gets a new inode at every lookup, so two programs that write it at once make two files and two commits.
	if known != nil && known.IsDir() == entry.IsDir && !place.Commits() {
		return &known.Inode, 0
	}
	return f.newChild(ctx, place, entry.IsDir), 0
}

// child returns the node that a name had when it was last looked up, or nil.
func (f *inboxFolder) child(name string) *inboxNode {
	if known := f.GetChild(name); known != nil {
		return known.Operations().(inboxEntry).base()
	}
	return nil
}

func (f *inboxFolder) newChild(ctx context.Context, place inbox.Place, isDir bool) *gofuse.Inode {
	var child gofuse.InodeEmbedder = new(inboxFile)
	if isDir {
		child = new(inboxFolder)
	}
	n := child.(inboxEntry).base()
	n.mount = f.mount
	if place.Commits() {
		n.table, n.path = place.TableFolder(), place.Path
	}
	return f.NewInode(ctx, child, gofuse.StableAttr{Mode: fileType(isDir)})
}

func (f *inboxFolder) OpendirHandle(ctx context.Context, _ uint32) (gofuse.FileHandle, uint32, syscall.Errno) {
	if f.path != "." && !f.mount.mayWrite(callerOf(ctx)) { // only write/ itself lists no inputs
		return nil, 0, syscall.EACCES
	}
	return &listing{read: f.list}, 0, 0
}

func (f *inboxFolder) Fsync(ctx context.Context, _ gofuse.FileHandle, _ uint32) syscall.Errno {
	place, errno := f.place(ctx, "")
	if errno != 0 {
		return errno
	}
	return f.mount.inboxErrno(f.mount.inbox.SyncFolder(place))
}

func (f *inboxFolder) list(ctx context.Context) (entries []fuse.DirEntry, _ syscall.Errno) {
	place, errno := f.place(ctx, "")
	if errno != 0 {
		return nil, errno
	}
	children, err := f.mount.inbox.List(place)
	for _, child := range children {
		entries = append(entries, fuse.DirEntry{Name: child.Name, Mode: fileType(child.IsDir)})
	}
	return entries, f.mount.inboxErrno(err)
}

func (f *inboxFolder) Create(ctx context.Context, name string, flags, _ uint32, out *fuse.EntryOut) (*gofuse.Inode, gofuse.FileHandle, uint32, syscall.Errno) {
	place, errno := f.placeToChange(ctx, name)
	if errno != 0 {
		return nil, nil, 0, errno
	}
	place = place.Created(int(flags))
	child := f.newChild(ctx, place, false)
	handle, errno := child.Operations().(*inboxFile).openForWriting(ctx, place, flags|unix.O_CREAT)
	if errno != 0 {
		return nil, nil, 0, errno
	}
	f.fill(&out.Attr, handle.stat())
	return child, handle, uploadFlags, 0
}

func (f *inboxFolder) Mkdir(ctx context.Context, name string, _ uint32, out *fuse.EntryOut) (*gofuse.Inode, syscall.Errno) {
	if errno := f.change(ctx, name, f.mount.inbox.MakeFolder); errno != 0 {
		return nil, errno
	}
	f.RmChild(name)
	return f.Lookup(ctx, name, out)
}

func (f *inboxFolder) change(ctx context.Context, name string, apply func(inbox.Place) error) syscall.Errno {
	place, errno := f.placeToChange(ctx, name)
	if errno != 0 {
		return errno
	}
	return f.mount.inboxErrno(apply(place))
}

func (f *inboxFolder) Unlink(ctx context.Context, name string) syscall.Errno {
	return f.change(ctx, name, func(place inbox.Place) error { return f.mount.inbox.Remove(callerOf(ctx), place) })
}

func (f *inboxFolder) Rmdir(ctx context.Context, name string) syscall.Errno {
	return f.Unlink(ctx, name)
}

// Rename leaves RENAME_NOREPLACE to the kernel, which has just looked the new name up. While a rename commits, the
// kernel makes the mount's other moves between folders wait, and also the creation of names in the two folders.
func (f *inboxFolder) Rename(ctx context.Context, name string, newParent gofuse.InodeEmbedder, newName string, flags uint32) syscall.Errno {
	target, isInInbox := newParent.(*inboxFolder)
	switch {
	case !isInInbox:
		return syscall.EROFS
	case flags&^unix.RENAME_NOREPLACE != 0:
		return syscall.EINVAL
	}
	from, errno := f.placeToChange(ctx, name)
	if errno != 0 {
		return errno
	}
	to, errno := target.place(ctx, newName)
	if errno != 0 {
		return errno
	}
	who, moved := callerOf(ctx), f.child(name)
	err := f.mount.inbox.Rename(ctx, who, from, to)
	if err != nil && moved != nil && who.Process().Program == "mv" {
		moved.failedMover.Store(who.Thread)
	}
	return f.mount.renameErrno(err)
}

func (f *inboxFolder) Mknod(ctx context.Context, name string, _, _ uint32, _ *fuse.EntryOut) (*gofuse.Inode, syscall.Errno) {
	return nil, f.change(ctx, name, f.mount.inbox.RefuseSpecial)
}

func (f *inboxFolder) Link(ctx context.Context, _ gofuse.InodeEmbedder, name string, _ *fuse.EntryOut) (*gofuse.Inode, syscall.Errno) {
	return nil, f.change(ctx, name, f.mount.inbox.RefuseSpecial)
}

func (f *inboxFolder) Symlink(ctx context.Context, _, name string, _ *fuse.EntryOut) (*gofuse.Inode, syscall.Errno) {
	return nil, f.change(ctx, name, f.mount.inbox.RefuseSpecial)
}
