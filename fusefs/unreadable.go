package fusefs

import (
	"context"
	"syscall"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// unreadable stands for a listed file whose size could not be found. It answers stat and fails
// open, since DuckDB's glob passes over a name whose stat fails, and its rows with it. The kernel
// keeps nothing of it, so the next use of the name tries again.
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
