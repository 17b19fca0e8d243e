package fusefs

import (
	"context"
	"syscall"
	"time"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// cacheTime is how long the kernel may cache an answer that can never become wrong.
const cacheTime = time.Hour

func (m *filesystem) fill(out *fuse.Attr, info pathInfo) {
	const preferredReadBytes = 128 << 10
	m.describe(out, info.Content == nil, info.size, info.modified)
	out.Blksize = preferredReadBytes
}

// describe fills in the attributes. The modes allow writing, so that copies of the files are writable.
func (m *filesystem) describe(out *fuse.Attr, isDir bool, size int64, modified time.Time) {
	const blockBytes = 512
	out.SetTimes(&modified, &modified, &modified)
	out.Mode, out.Owner = 0o644, m.owner
	if isDir {
		out.Mode = 0o755
	}
	out.Nlink = 1 // for a folder, this tells find not to infer the number of subfolders
	out.Size = uint64(size)
	out.Blocks = (out.Size + blockBytes - 1) / blockBytes
}

func fileType(isDir bool) uint32 {
	if isDir {
		return fuse.S_IFDIR
	}
	return fuse.S_IFREG
}

// node is embedded in every file and folder of the mount.
type node struct {
	gofuse.Inode
	mount *filesystem
}

var _ gofuse.NodeStatfser = (*node)(nil)

// Statfs reports the disk that holds the lake.
func (n *node) Statfs(_ context.Context, out *fuse.StatfsOut) syscall.Errno {
	var stat syscall.Statfs_t
	err := syscall.Statfs(n.mount.lake.Dir(), &stat)
	out.FromStatfsT(&stat)
	return n.mount.errno(err)
}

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
