package fusefs

import (
	"context"
	"path"
	"syscall"
	"time"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"lakefs-mount/internal/remote"
)

// DuckDB's glob, like the shell's, passes over whatever it cannot stat or list, and the rows with it. So while a server fails,
// or after a signal has ended a long wait, any name that may be a folder's is one, and its listing has failedListing and then fails. That file never opens.
const failedListing = "listing-failed.parquet"

// mayBeFolder reports whether a lookup that has failed is to give one all the same.
func mayBeFolder(name string, err error) bool {
	return remote.IsOfTheWay(err) && name != "version" && path.Ext(name) != ".json" && path.Ext(name) != ".parquet"
}

func (f *folder) newUnreadable(ctx context.Context, errno syscall.Errno, out *fuse.EntryOut) *gofuse.Inode {
	f.mount.describe(&out.Attr, false, 0, time.Unix(0, 0))
	return f.NewInode(ctx, &unreadable{node{mount: f.mount}, out.Attr, errno}, gofuse.StableAttr{Mode: fuse.S_IFREG})
}

// unreadable stands for a listed file whose size could not be found. It answers stat and fails
// open. The kernel keeps nothing of it, so the next use of the name tries again.
type unreadable struct {
	node
	attr  fuse.Attr
	errno syscall.Errno
}

var (
	_ gofuse.NodeGetattrer = (*unreadable)(nil)
	_ gofuse.NodeOpener    = (*unreadable)(nil)
)

func (u *unreadable) Getattr(_ context.Context, _ gofuse.FileHandle, out *fuse.AttrOut) syscall.Errno {
	out.Attr = u.attr
	return 0
}

func (u *unreadable) Open(_ context.Context, flags uint32) (gofuse.FileHandle, uint32, syscall.Errno) {
	if isForWriting(flags) {
		return nil, 0, syscall.EROFS
	}
	return nil, 0, u.errno
}
