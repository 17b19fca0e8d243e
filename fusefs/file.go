package fusefs

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"syscall"

	gofuse "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"lakefs-mount/internal/view"
)

// file is one content. When the file at a path changes, the path leads to another of these.
type file struct {
	node
	content view.Content
	attr    fuse.Attr
	mode    atomic.Int32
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
	h := &handle{f, reader}
	if !h.suitsNode() {
		_ = reader.Close()
		return nil, 0, syscall.ESTALE // the kernel looks the name up again
	}
	return h, fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH, 0
}

type handle struct {
	file   *file
	reader *view.Reader
}

func (h *handle) Read(_ context.Context, buffer []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	size := min(int64(len(buffer)), h.reader.Size()-offset)
	if local, at := h.reader.Local(offset, size); local != nil {
		return fuse.ReadResultFd(local.Fd(), at, int(size)), 0
	}
	return h.file.mount.readAt(h.reader, buffer, offset)
}

func (m *filesystem) readAt(r io.ReaderAt, buffer []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	n, err := r.ReadAt(buffer, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, m.errno(err)
	}
	return fuse.ReadResultData(buffer[:n]), 0
}

func (h *handle) Fsync(context.Context, uint32) syscall.Errno { return 0 }

func (h *handle) Release(context.Context) syscall.Errno {
	h.suitsNode() // its reads may have made the file whole
	return h.file.mount.errno(h.reader.Close())
}
