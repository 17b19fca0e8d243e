package fusefs

import (
	"context"
	"os"
	"sync/atomic"
	"syscall"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"lakefs-mount/fusefs/internal/inbox"
)

// inboxFile is a file in write/.
type inboxFile struct {
	inboxNode
	upload atomic.Pointer[inbox.Upload] // the latest upload, which a writer may open again, as through /dev/stdout
}

var (
	_ gofuse.NodeOpener   = (*inboxFile)(nil)
	_ gofuse.FileReader   = (*uploadHandle)(nil)
	_ gofuse.FileWriter   = (*uploadHandle)(nil)
	_ gofuse.FileFlusher  = (*uploadHandle)(nil)
	_ gofuse.FileFsyncer  = (*uploadHandle)(nil)
	_ gofuse.FileReleaser = (*uploadHandle)(nil)
	_ gofuse.FileReader   = (*storedHandle)(nil)
	_ gofuse.FileFsyncer  = (*storedHandle)(nil)
	_ gofuse.FileReleaser = (*storedHandle)(nil)
)

// uploadFlags bypasses the kernel's cache, so that each write arrives whole, in order and from its own process, and can fail.
const uploadFlags = fuse.FOPEN_DIRECT_IO

func (f *inboxFile) Open(ctx context.Context, flags uint32) (gofuse.FileHandle, uint32, syscall.Errno) {
	if isForWriting(flags) {
		place, errno := f.placeToChange(ctx, "")
		if errno != 0 {
			return nil, 0, errno
		}
		handle, errno := f.openForWriting(ctx, place, flags)
		return handle, uploadFlags, errno
	}
	place, errno := f.placeToSee(ctx, "")
	if errno != 0 {
		return nil, 0, errno
	}
	file, err := f.mount.inbox.Read(place)
	return &storedHandle{f.mount, file}, fuse.FOPEN_NOFLUSH, f.mount.inboxErrno(err)
}

func (f *inboxFile) openForWriting(ctx context.Context, place inbox.Place, flags uint32) (*uploadHandle, syscall.Errno) {
	opening := inbox.OpenRequest{Caller: callerOf(ctx), Inode: f.StableAttr().Ino, Flags: int(flags)}
	handle := &uploadHandle{mount: f.mount, upload: f.upload.Load(), appends: flags&unix.O_APPEND != 0}
	if handle.upload != nil && place.Commits() {
		if isJoined, err := handle.upload.Join(opening); isJoined {
			return handle, f.mount.inboxErrno(err)
		}
	}
	var err error
	if handle.upload, err = f.mount.inbox.OpenFile(ctx, place, opening); err == nil {
		f.upload.Store(handle.upload)
	}
	return handle, f.mount.inboxErrno(err)
}

// uploadHandle is a file that is open for writing.
type uploadHandle struct {
	mount   *filesystem
	upload  *inbox.Upload
	appends bool
}

func (h *uploadHandle) stat() inbox.Entry { return h.upload.Stat() }

func (h *uploadHandle) Read(_ context.Context, buffer []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	return h.mount.readAt(h.upload, buffer, offset)
}

func (h *uploadHandle) Write(ctx context.Context, data []byte, offset int64) (uint32, syscall.Errno) {
	if h.appends { // the kernel's idea of the size may come from an earlier file of this name
		offset = inbox.AtEnd
	}
	return uint32(len(data)), h.mount.inboxErrno(h.upload.Write(ctx, callerOf(ctx), data, offset))
}

func (h *uploadHandle) Flush(ctx context.Context) syscall.Errno {
	return h.mount.inboxErrno(h.upload.Flush(ctx, callerOf(ctx)))
}

func (h *uploadHandle) Fsync(context.Context, uint32) syscall.Errno {
	return h.mount.inboxErrno(h.upload.Sync())
}

func (h *uploadHandle) Release(ctx context.Context) syscall.Errno {
	h.upload.Release(ctx)
	return 0
}

// storedHandle is a file that is open for reading.
type storedHandle struct {
	mount *filesystem
	file  *os.File
}

func (h *storedHandle) stat() inbox.Entry { return inbox.Describe(h.file) }

func (h *storedHandle) Read(_ context.Context, buffer []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	return h.mount.readAt(h.file, buffer, offset)
}

func (h *storedHandle) Fsync(context.Context, uint32) syscall.Errno { return 0 }

func (h *storedHandle) Release(context.Context) syscall.Errno { return h.mount.errno(h.file.Close()) }
