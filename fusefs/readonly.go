package fusefs

import (
	"context"
	"syscall"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// Each kind of change outside write/ is refused explicitly. With go-fuse's defaults, a removal would seem to succeed.
var (
	_ gofuse.NodeAccesser  = (*node)(nil)
	_ gofuse.NodeSetattrer = (*node)(nil)
	_ gofuse.NodeCreater   = (*folder)(nil)
	_ gofuse.NodeTmpfiler  = (*folder)(nil)
	_ gofuse.NodeMkdirer   = (*folder)(nil)
	_ gofuse.NodeMknoder   = (*folder)(nil)
	_ gofuse.NodeLinker    = (*folder)(nil)
	_ gofuse.NodeSymlinker = (*folder)(nil)
	_ gofuse.NodeUnlinker  = (*folder)(nil)
	_ gofuse.NodeRmdirer   = (*folder)(nil)
	_ gofuse.NodeRenamer   = (*folder)(nil)
)

func isForWriting(flags uint32) bool {
	return flags&unix.O_ACCMODE != unix.O_RDONLY || flags&unix.O_TRUNC != 0
}

func (n *node) Access(_ context.Context, mask uint32) syscall.Errno {
	switch {
	case mask&unix.W_OK != 0:
		return syscall.EROFS
	case mask&unix.X_OK != 0 && !n.IsDir():
		return syscall.EACCES
	}
	return 0
}

func (*node) Setattr(context.Context, gofuse.FileHandle, *fuse.SetAttrIn, *fuse.AttrOut) syscall.Errno {
	return syscall.EROFS
}

func (*folder) Create(context.Context, string, uint32, uint32, *fuse.EntryOut) (*gofuse.Inode, gofuse.FileHandle, uint32, syscall.Errno) {
	return nil, nil, 0, syscall.EROFS
}

func (*folder) Tmpfile(context.Context, uint32, uint32, *fuse.EntryOut) (*gofuse.Inode, gofuse.FileHandle, uint32, syscall.Errno) {
	return nil, nil, 0, syscall.EROFS
}

func (*folder) Mkdir(context.Context, string, uint32, *fuse.EntryOut) (*gofuse.Inode, syscall.Errno) {
	return nil, syscall.EROFS
}

func (*folder) Mknod(context.Context, string, uint32, uint32, *fuse.EntryOut) (*gofuse.Inode, syscall.Errno) {
	return nil, syscall.EROFS
}

func (*folder) Link(context.Context, gofuse.InodeEmbedder, string, *fuse.EntryOut) (*gofuse.Inode, syscall.Errno) {
	return nil, syscall.EROFS
}

func (*folder) Symlink(context.Context, string, string, *fuse.EntryOut) (*gofuse.Inode, syscall.Errno) {
	return nil, syscall.EROFS
}

func (*folder) Unlink(context.Context, string) syscall.Errno { return syscall.EROFS }

func (*folder) Rmdir(context.Context, string) syscall.Errno { return syscall.EROFS }

func (*folder) Rename(context.Context, string, gofuse.InodeEmbedder, string, uint32) syscall.Errno {
	return syscall.EROFS
}
