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

// file is one content. When the file at a path changes, the path leads to another of these.
type file struct {
	node
	content view.Content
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
	reader, err := f.content.Open(context.WithoutCancel(ctx))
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
	backing *os.File // for passthrough; it is open only until the kernel has it
}

// bypassesCache reports whether a handle that is being opened is better off without the kernel's cache. That reads whole pages, and ahead,
// so it reaches into the neighbouring column chunks and costs all of them. But a program with one thread, such as tar, would
// wait for a request at each of its small reads, while those that pick columns have several threads and make large reads.
func (h *handle) bypassesCache(request context.Context) bool {
	return h.reader.VerifiesReads() && h.reader.Size() > maxRequestBytes &&
		h.file.mount.openHooks.mapsDirectFiles.Load() && !callerOf(request).HasOneThread()
}

func (h *handle) Read(_ context.Context, buffer []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	size := min(int64(len(buffer)), h.reader.Size()-offset)
	if local, at, done := h.reader.Local(offset, size); local != nil {
		return &spliced{fuse.ReadResultFd(local.Fd(), at, int(size)), local.Fd(), at, done}, 0
	}
	return h.file.mount.readAt(h.reader, buffer, offset)
}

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
