package fusefs

import (
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"lakefs-mount/internal/read/view"
)

// file is the node of one immutable content. When the file at a path changes, the path leads to a new node.
type file struct {
	node
	content view.Content
	failure error // set in place of content for a row file that is gone or cannot be produced; stat succeeds, and open fails
	attr    fuse.Attr
	mode    atomic.Uint64
}

var (
	_ gofuse.NodeGetattrer       = (*file)(nil)
	_ gofuse.NodeOpener          = (*file)(nil)
	_ gofuse.FileReader          = (*handle)(nil)
	_ gofuse.FileReleaser        = (*handle)(nil)
	_ gofuse.FileFsyncer         = (*handle)(nil)
	_ gofuse.FilePassthroughFder = (*handle)(nil)
)

func (f *file) Getattr(_ context.Context, _ gofuse.FileHandle, out *fuse.AttrOut) syscall.Errno {
	out.Attr = f.attr
	out.SetTimeout(cacheTime)
	return 0
}

func (f *file) Open(ctx context.Context, flags uint32) (gofuse.FileHandle, uint32, syscall.Errno) {
	if isForWriting(flags) {
		return nil, 0, syscall.EROFS
	}
	content, err := f.leaseFolder(context.WithoutCancel(ctx))
	if errors.Is(err, errStaleName) {
		return nil, 0, syscall.ESTALE // the kernel looks the name up again
	} else if err != nil {
		return nil, 0, f.mount.errno(err)
	}
	reader, err := content.Open(context.WithoutCancel(ctx))
	if err != nil {
		return nil, 0, f.mount.errno(err)
	}
	h := &handle{file: f, reader: reader}
	if !h.joinNode(ctx) {
		_ = reader.Close()
		return nil, 0, syscall.ESTALE // the kernel looks the name up again
	}
	if h.bypassesCache(ctx) {
		return h, fuse.FOPEN_DIRECT_IO | fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH, 0
	}
	return h, fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH, 0
}

type handle struct {
	file    *file
	reader  *view.Reader
	backing *os.File // for passthrough; open only until the kernel has taken it
}

// bypassesCache reports whether a new handle should bypass the kernel's cache. The cache reads whole pages and reads ahead, so it touches
// neighbouring column chunks, which must then be fetched, verified or merged in full. A single-threaded program such as tar keeps the cache,
// since each of its small reads would otherwise be a request. Readers that pick columns have several threads and make large reads.
func (h *handle) bypassesCache(request context.Context) bool {
	return h.reader.VerifiesReads() && h.reader.Size() > maxRequestBytes &&
		h.file.mount.openHooks.mapsDirectFiles.Load() && !callerOf(request).HasOneThread()
}

func (h *handle) Read(_ context.Context, buffer []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	size := min(int64(len(buffer)), h.reader.Size()-offset)
	if local, at, done := h.reader.Local(offset, size); local != nil {
		return &spliced{fuse.ReadResultFd(local.Fd(), at, int(size)), local.Fd(), at, done}, 0
	}
	if data, done, err := h.reader.Lend(offset, size); err != nil {
		return nil, h.file.mount.errno(err)
	} else if data != nil {
		return &lent{fuse.ReadResultData(data), done}, 0
	}
	return h.file.mount.readAt(h.reader, buffer, offset)
}

// lent is bytes of a merged chunk that stay in memory until the kernel has them.
type lent struct {
	fuse.ReadResult
	done func()
}

func (l *lent) Done() { l.done() }

// spliced is a range of a file that stays open until the kernel has its bytes.
type spliced struct {
	fuse.ReadResult
	fd     uintptr
	offset int64
	done   func()
}

// Seekable is how go-fuse finds what to splice.
func (s *spliced) Seekable() (fd uintptr, offset int64, size int) { return s.fd, s.offset, s.Size() }

func (s *spliced) Done() { s.done() }

func (m *filesystem) readAt(r io.ReaderAt, buffer []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	n, err := r.ReadAt(buffer, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, m.errno(err)
	}
	return fuse.ReadResultData(buffer[:n]), 0
}

func (h *handle) Fsync(context.Context, uint32) syscall.Errno { return 0 }

func (h *handle) Release(context.Context) syscall.Errno {
	h.leaveNode()
	return h.file.mount.errno(h.reader.Close())
}
