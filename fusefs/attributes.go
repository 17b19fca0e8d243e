package fusefs

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"time"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// cacheTime is how long the kernel may keep what cannot become wrong.
const cacheTime = time.Hour

// errno is the one place where errors become numbers. The reader gets no more, so the reason goes to the log.
func (m *filesystem) errno(err error) syscall.Errno {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, fs.ErrNotExist):
		return syscall.ENOENT
	case errors.Is(err, context.Canceled):
		return syscall.EINTR
	}
	if m.options.Log.Printf("%q", err.Error()); errors.Is(err, syscall.ENOSPC) {
		return syscall.ENOSPC
	}
	return syscall.EIO
}

func (m *filesystem) fill(out *fuse.Attr, info fs.FileInfo) {
	const blockBytes, preferredReadBytes = 512, 128 << 10
	modified := info.ModTime()
	out.SetTimes(&modified, &modified, &modified)
	out.Mode, out.Owner = uint32(info.Mode().Perm()), m.owner
	out.Nlink = 1 // for a folder, this tells find not to count on it
	out.Size, out.Blksize = uint64(info.Size()), preferredReadBytes
	out.Blocks = (out.Size + blockBytes - 1) / blockBytes
}

// node is what folders and files have in common.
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
