package fusefs

import (
	"context"
	"syscall"
	"time"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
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
	if out.Mode, out.Owner = 0o644, m.owner; isDir {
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
