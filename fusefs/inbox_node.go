package fusefs

import (
	"context"
	"fmt"
	"path"
	"sync/atomic"
	"syscall"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"lakefs-mount/fusefs/internal/inbox"
	"lakefs-mount/internal/read"
	"lakefs-mount/versions"
)

// inboxNode is a file or a folder in write/, or write/ itself.
type inboxNode struct {
	node
	// table, the path of the table's folder, and path are set on a node that cannot move. The path of any other node comes from its place in go-fuse's tree.
	table, path string
	// failedMover is the thread of an mv that has failed to commit this node. mv looks at its source again before it
	// reports the error, and would say "No such file or directory" about an input that has gone to rejected/.
	failedMover atomic.Uint32
}

type inboxEntry interface{ base() *inboxNode }

var (
	_ gofuse.NodeGetattrer = (*inboxNode)(nil)
	_ gofuse.NodeSetattrer = (*inboxNode)(nil)
	_ gofuse.NodeAccesser  = (*inboxNode)(nil)
)

func (n *inboxNode) base() *inboxNode { return n }

// statInbox describes a place. known is the place's node, or nil.
func (m *filesystem) statInbox(ctx context.Context, place inbox.Place, known *inboxNode) (inbox.Entry, error) {
	who := callerOf(ctx)
	entry, err := m.inbox.Stat(who, place)
	if err != nil && known != nil && who.Thread != 0 && known.failedMover.Load() == who.Thread {
		return inbox.Entry{IsDir: known.IsDir()}, nil
	}
	return entry, err
}

// place returns the place of the node or, given a name, of that entry in it.
func (n *inboxNode) place(ctx context.Context, name string) (inbox.Place, syscall.Errno) {
	for n.table == "" {
		own, parent := n.Parent()
		if parent == nil {
			return inbox.Place{}, syscall.ENOENT
		}
		n, name = parent.Operations().(inboxEntry).base(), path.Join(own, name)
	}
	tree, tableName := read.TreeOf(n.mount.lake).Follow(n.table)
	table, err := (*versions.Lake)(tree.Handle()).Table(ctx, tableName)
	if err != nil {
		return inbox.Place{}, n.mount.inboxErrno(err)
	}
	return n.mount.inbox.Place(table, path.Join(n.path, name)), 0
}

// placeToSee is place for a lookup, a stat or an open, and refuses an input to a caller who may not write. The
// kernel caches no name or attribute below write/, so every user's request is checked.
func (n *inboxNode) placeToSee(ctx context.Context, name string) (inbox.Place, syscall.Errno) {
	place, errno := n.place(ctx, name)
	if errno == 0 && place.IsInput() {
		errno = n.mount.admitWriter(callerOf(ctx), place)
	}
	return place, errno
}

// placeToChange is place for a change, and refuses a caller who may not write.
func (n *inboxNode) placeToChange(ctx context.Context, name string) (inbox.Place, syscall.Errno) {
	place, errno := n.place(ctx, name)
	if errno == 0 && place.Table.Source() != nil {
		n.mount.log(fmt.Sprintf("%s: the table is attached, and so read-only; make a writable copy with import", place))
		return place, syscall.EROFS
	}
	if errno == 0 {
		errno = n.mount.admitWriter(callerOf(ctx), place)
	}
	return place, errno
}

func (n *inboxNode) fill(out *fuse.Attr, entry inbox.Entry) {
	n.mount.describe(out, entry.IsDir, entry.Size, entry.Modified)
	out.Blksize = maxRequestBytes // each write is a request, and programs size their buffers by this
}

func (n *inboxNode) Getattr(ctx context.Context, handle gofuse.FileHandle, out *fuse.AttrOut) syscall.Errno {
	if open, isOpen := handle.(interface{ stat() inbox.Entry }); isOpen {
		n.fill(&out.Attr, open.stat())
		return 0
	}
	place, errno := n.placeToSee(ctx, "")
	if errno != 0 {
		return errno
	}
	entry, err := n.mount.statInbox(ctx, place, n)
	n.fill(&out.Attr, entry)
	return n.mount.inboxErrno(err)
}

// Setattr accepts modes and owners and ignores them, so that cp -a and rsync -a succeed.
func (n *inboxNode) Setattr(ctx context.Context, handle gofuse.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	size, isResized := in.GetSize()
	if open, isUpload := handle.(*uploadHandle); isUpload && isResized {
		n.fill(&out.Attr, inbox.Entry{Size: int64(size), Modified: open.stat().Modified})
		return n.mount.inboxErrno(open.upload.Truncate(int64(size)))
	}
	place, errno := n.placeToChange(ctx, "")
	if errno != 0 {
		return errno
	}
	var err error
	if modified, isTimed := in.GetMTime(); isResized {
		err = n.mount.inbox.Truncate(callerOf(ctx), place, int64(size))
	} else if isTimed {
		err = n.mount.inbox.SetTime(place, modified)
	}
	if err != nil {
		return n.mount.inboxErrno(err)
	}
	if errno := n.Getattr(ctx, handle, out); errno != syscall.ENOENT || !place.Commits() {
		return errno
	}
	n.fill(&out.Attr, inbox.Entry{}) // a writer may keep the file open after its name has expired
	return 0
}

func (n *inboxNode) Access(ctx context.Context, mask uint32) syscall.Errno {
	if (mask&unix.W_OK != 0 || n.path != ".") && !n.mount.mayWrite(callerOf(ctx)) {
		return syscall.EACCES
	}
	return n.node.Access(ctx, mask&^unix.W_OK)
}
